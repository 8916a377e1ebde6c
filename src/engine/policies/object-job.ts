import { messageOf, quote, SeracError } from "../../base/errors.js";
import type { Made } from "../../ingest/chunks/chunk-maker.js";
import { type ChunkRow, type DocumentName, relabel, type SourceDocument } from "../../ingest/chunks/chunk-rows.js";
import type { Fence } from "../../ingest/chunks/chunk-writer.js";
import type { Embedder } from "../../models/embedder.js";
import type { PolicyRecord, Target } from "../../objects/policy-record.js";
import type { ObjectVersion } from "../../objects/records.js";
import { readQueue, readWork, type Work } from "../../objects/work-queue.js";
import type { StoredChunks } from "../documents.js";
import { embedderFor, type ModelSource } from "../embedding.js";
import type { BucketContext } from "./context.js";
import { keepIfLocked } from "./kept-chunks.js";
import { exclusionOf } from "./rules.js";
import { atTarget, indexNameOf, type Role, targetsOf } from "./targets.js";

/** A key's pending work, with what the bucket held when it was taken up. */
export interface Assignment {
  readonly key: string;
  readonly work: Work;
  readonly generation: number;
  readonly record: PolicyRecord;
  readonly object: ObjectVersion | undefined;
}

export type Outcome = Pick<Work, "reason" | "chunks"> & { readonly state: Made["state"] };

/** The policy's index is not there to take chunks. */
export class IndexMissing extends SeracError {
  constructor({ index }: Target) {
    super("unavailable", `index ${quote(index)} has been deleted or replaced`);
  }
}

/** Brings the chunks of one key up to date, in every index that has or should have them. It may be repeated. */
export class ObjectJob {
  private readonly name: DocumentName;
  private readonly document: SourceDocument | undefined;
  private readonly fence: Fence;

  constructor(
    private readonly context: BucketContext,
    private readonly assignment: Assignment,
    private readonly signal: AbortSignal,
  ) {
    const { bucket, ledger, objects } = context;
    const { key, work, generation, object } = assignment;
    this.name = { origin: bucket, source: key };
    this.document = object && {
      ...this.name,
      version: object.id,
      modifiedAtMs: object.modifiedAtMs,
      size: object.size,
      contentType: object.headers.contentType,
      contentEncoding: object.headers.contentEncoding,
      metadata: object.metadata,
      tags: object.tags,
      read: () => objects.readBody(bucket, object),
    };
    this.fence = {
      ledger,
      holds: async (records) =>
        (await readWork(records, key))?.ticket === work.ticket && (await readQueue(records))?.generation === generation,
    };
  }

  /** If the fence has stopped its writes, the outcome means nothing, and settling it is refused in the same way. */
  async run(): Promise<Outcome> {
    const { document } = this;
    const { key, work, record } = this.assignment;
    const { policy, serving, building, former } = record;
    for (const target of former) await this.follow("former", target, document);
    if (!policy || !serving) return { state: "skipped" };

    const reason = exclusionOf(policy, key);
    if (!document || reason !== undefined) {
      await this.follow("serving", serving, undefined);
      if (building) await this.follow("building", building, undefined);
      return { state: "skipped", reason };
    }
    if (!building) return outcomeOf(await this.index("serving", serving, document));

    // The old model may be gone, and what only the backfill asks for would be thrown away at the switch.
    const isChanged = !work.ticket!.startsWith("backfill/");
    const served = isChanged ? await this.index("serving", serving, document).catch(() => undefined) : undefined;
    const old = served ? rowsOf(served) : await this.follow("serving", serving, document);
    const donors = serving.fingerprint === building.fingerprint ? old : [];
    const outcome = outcomeOf(await this.index("building", building, document, donors));
    const isHidden = outcome.state === "indexed" && old.length === 0;
    return isHidden ? { ...outcome, reason: "it becomes searchable when the rebuild ends" } : outcome;
  }

  /** After the last attempt has failed, so that no chunk of an earlier version stays. */
  async giveUp(): Promise<void> {
    for (const [role, target] of targetsOf(this.assignment.record)) await this.follow(role, target, this.document);
  }

  private async index(role: Role, target: Target, document: SourceDocument, donors?: ChunkRow[]): Promise<Made> {
    const { documents, models } = this.context;
    const stored = await this.read(role, target);
    if (!stored) throw new IndexMissing(target);
    const made = await documents.maker.make({
      document,
      chunkSize: target.chunkSize,
      chunkOverlap: target.chunkOverlap,
      textField: stored.textField,
      embedder: () => embedderOrWait(models, target, stored),
      stored: stored.rows,
      donors,
      signal: this.signal,
    });
    if ((await this.write(role, target, rowsOf(made))) === undefined) throw new IndexMissing(target);
    await keepIfLocked(this.context, this.name.source, rowsOf(made));
    return made;
  }

  /** Embeds nothing: the chunks get the document's tags if they are of its version, and are removed if not. */
  private async follow(role: Role, target: Target, document: SourceDocument | undefined): Promise<ChunkRow[]> {
    const stored = await this.read(role, target);
    const rows = (stored && document && relabel(stored.rows, document, stored.textField)) ?? [];
    await this.write(role, target, rows);
    return rows;
  }

  private async read(role: Role, target: Target): Promise<StoredChunks | undefined> {
    const stored = await atTarget(role, target, (address) => this.context.documents.read(address, this.name));
    if (stored) await keepIfLocked(this.context, this.name.source, stored.rows);
    return stored;
  }

  private write(role: Role, target: Target, rows: readonly ChunkRow[]): Promise<boolean | undefined> {
    this.signal.throwIfAborted();
    return atTarget(role, target, (address) => this.context.documents.replace(address, this.name, rows, this.fence));
  }
}

/** A model that this node lacks, or defines otherwise, is for the operator to put right. The object is not at fault. */
function embedderOrWait(models: ModelSource, target: Target, { definition }: StoredChunks): Embedder {
  try {
    return embedderFor(models, indexNameOf(target), definition);
  } catch (cause) {
    throw new SeracError("unavailable", messageOf(cause), { cause });
  }
}

function rowsOf(made: Made): ChunkRow[] {
  return made.state === "indexed" ? made.rows : [];
}

function outcomeOf(made: Made): Outcome {
  return made.state === "indexed" ? { state: "indexed", chunks: made.rows.length } : made;
}
