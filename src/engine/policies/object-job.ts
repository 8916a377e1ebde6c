import { hasCode, messageOf, quote, SeracError, unless } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import type { Made } from "../../ingest/chunks/chunk-maker.js";
import {
  type ChunkRow,
  type DocumentName,
  isChunkOf,
  outdatedFieldsOf,
  relabel,
  type SourceDocument,
  withOutdatedFields,
} from "../../ingest/chunks/chunk-rows.js";
import type { Fence } from "../../ingest/chunks/chunk-writer.js";
import type { Embedder } from "../../models/embedder.js";
import type { PolicyRecord, Target } from "../../objects/policy-record.js";
import type { ObjectVersion } from "../../objects/records.js";
import { isOldWork, laneOf, readQueue, readWork, type Work } from "../../objects/work-queue.js";
import { isLabelField, OUTDATED_FIELDS } from "../../vectors/fields/label-fields.js";
import type { StoredDocument } from "../documents.js";
import { embedderFor, type ModelSource } from "../embedding.js";
import type { BucketContext } from "./context.js";
import { keepIfLocked, mustKeep } from "./kept-chunks.js";
import { exclusionOf } from "./rules.js";
import { atTarget, indexNameOf, removalOrderOf, type Role } from "./targets.js";

/** A key's pending work, with what the bucket held when it was taken up. */
export interface Assignment {
  readonly key: string;
  readonly work: Work;
  readonly generation: number;
  readonly record: PolicyRecord;
  readonly object: ObjectVersion | undefined;
}

export type Outcome = Pick<Work, "reason" | "chunks"> & { readonly state: Made["state"] };

/** A rebuild may be for the very reason that the old model is gone, so after this many failures it goes on without it. */
const OLD_MODEL_RETRIES = 4;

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
    const { key, work, generation, record } = this.assignment;
    const { policy, serving, building, former } = record;
    for (const target of former) await this.follow("former", target, document);
    if (!policy || !serving) return { state: "skipped" };

    const reason = exclusionOf(policy, key);
    if (!document || reason !== undefined) {
      if (building) await this.follow("building", building, undefined);
      await this.follow("serving", serving, undefined);
      return { state: "skipped", reason };
    }
    if (!building) return this.index("serving", serving, document);

    // Unless the switch waits for this key, the successor must never be left with an older state than queries have seen.
    if (!work.isOwed || work.generation !== generation) await this.follow("building", building, document);
    const isServed = await this.serveMeanwhile(serving, document);
    const donor = serving.fingerprint === building.fingerprint ? await this.read("serving", serving) : undefined;
    const outcome = await this.index("building", building, document, donor);
    const isHidden = outcome.state === "indexed" && !isServed;
    return isHidden ? { ...outcome, reason: "it becomes searchable when the rebuild ends" } : outcome;
  }

  /** After the last attempt has failed, so that no chunk of an earlier version stays. */
  async giveUp(): Promise<void> {
    for (const [role, target] of removalOrderOf(this.assignment.record)) await this.follow(role, target, this.document);
  }

  /** Leaves no chunk in sight of a caller who may not see the object, and no job under way that could write one. */
  async followLabels(): Promise<void> {
    const { document } = this;
    for (const [role, target] of removalOrderOf(this.assignment.record)) {
      const stored = await this.read(role, target);
      if (!stored) continue;
      const isMarked = document && stored.first && (await this.markOutdated(role, target, stored, document));
      if (!isMarked) await this.follow(role, target, document);
    }
  }

  /**
   * An earlier version's chunks stay, to serve those whom the change does not concern, and to spare the embedding of
   * the same text. False if they are not of an earlier version, or may not stay.
   */
  private async markOutdated(
    role: Role,
    target: Target,
    stored: StoredDocument,
    document: SourceDocument,
  ): Promise<boolean> {
    const { first, layout } = stored;
    if (isChunkOf(first, document)) return false;
    const metadata = first?.metadata ?? {};
    const outdated = outdatedFieldsOf(metadata, document, layout);
    if (outdated.some(isLabelField)) return false;
    if (outdated.length === 0 && !Object.hasOwn(metadata, OUTDATED_FIELDS)) return true;
    const fence = whileStored((version) => version === metadata.version, this.fence);
    const mark = (rows: ChunkRow[]) => this.write(role, target, withOutdatedFields(rows, outdated), fence);
    return (await this.context.documents.withChunks(stored, mark).catch(unless("not_found"))) === true;
  }

  /** Keeps the old index up to date during a rebuild. Returns whether it has chunks of the object. */
  private async serveMeanwhile(serving: Target, document: SourceDocument): Promise<boolean> {
    const { work } = this.assignment;
    // What only the backfill asks for would be thrown away at the switch.
    if (laneOf(work) !== "backfill") {
      try {
        return (await this.index("serving", serving, document)).state === "indexed";
      } catch (error) {
        const mayPass = !(error instanceof IndexMissing) && !hasCode(error, "invalid");
        if (mayPass && (work.attempts ?? 0) < OLD_MODEL_RETRIES) throw error;
      }
    }
    return this.follow("serving", serving, document);
  }

  private async index(role: Role, target: Target, document: SourceDocument, donor?: StoredDocument): Promise<Outcome> {
    const { documents, models } = this.context;
    const stored = await this.read(role, target);
    if (!stored) throw new IndexMissing(target);
    const chunks = isChunkOf(stored.first, document, target) && (await this.relabel(role, target, stored, document));
    if (chunks) return { state: "indexed", chunks };
    const made = await documents.maker.make({
      document,
      chunkSize: target.chunkSize,
      chunkOverlap: target.chunkOverlap,
      layout: stored.layout,
      embedder: embedderOrWait(models, target, stored),
      donors: async () =>
        (await Promise.all([donor, stored].map((each) => each?.load().catch(unless("not_found"))))).flatMap(
          (rows) => rows ?? [],
        ),
      isBackground: isOldWork(laneOf(this.assignment.work)!),
      signal: this.signal,
    });
    const rows = made.state === "indexed" ? made.rows : [];
    if ((await this.write(role, target, rows)) === undefined) throw new IndexMissing(target);
    await keepIfLocked(this.context, this.name.source, rows);
    return made.state === "indexed" ? { state: "indexed", chunks: rows.length } : made;
  }

  /** Embeds nothing: the chunks get the document's tags if they are of its version, and are removed if not. */
  private async follow(role: Role, target: Target, document: SourceDocument | undefined): Promise<boolean> {
    const stored = await this.read(role, target);
    const isOfDocument = stored && document && isChunkOf(stored.first, document);
    if (isOfDocument && (await this.relabel(role, target, stored, document))) return true;
    const spared = isOfDocument ? undefined : document?.version;
    await this.write(
      role,
      target,
      [],
      whileStored((version) => spared === undefined || version !== spared, this.fence),
    );
    return false;
  }

  /** Returns the number of chunks, or undefined if some are missing or the index is gone. */
  private relabel(
    role: Role,
    target: Target,
    stored: StoredDocument,
    document: SourceDocument,
  ): Promise<number | undefined> {
    return this.context.documents
      .withChunks(stored, async (old) => {
        const rows = relabel(old, document, stored.layout);
        return rows && (await this.write(role, target, rows)) !== undefined ? rows.length : undefined;
      })
      .catch(unless("not_found"));
  }

  private async read(role: Role, target: Target): Promise<StoredDocument | undefined> {
    const { context, name } = this;
    const stored = await atTarget(role, target, (address) => context.documents.read(address, name));
    if (stored && (await mustKeep(context, name.source, stored.first)))
      await context.documents.withChunks(stored, (rows) => keepIfLocked(context, name.source, rows));
    return stored;
  }

  private write(
    role: Role,
    target: Target,
    rows: readonly ChunkRow[],
    fence: Fence = this.fence,
  ): Promise<boolean | undefined> {
    this.signal.throwIfAborted();
    return atTarget(role, target, (address) => this.context.documents.replace(address, this.name, rows, fence));
  }
}

/** Another job may write the document's chunks between this one's read and its write, even with the same ticket. */
function whileStored(isExpected: (version: Json | undefined) => boolean, fence: Fence): Fence {
  return { ...fence, holds: async (records, stored) => isExpected(stored?.version) && fence.holds(records, stored) };
}

/** A model that this node lacks, or defines otherwise, is for the operator to put right. The object is not at fault. */
function embedderOrWait(models: ModelSource, target: Target, { definition }: StoredDocument): Embedder {
  try {
    return embedderFor(models, indexNameOf(target), definition);
  } catch (cause) {
    throw new SeracError("unavailable", messageOf(cause), { cause });
  }
}
