import { setMaxListeners } from "node:events";
import { KIB } from "../base/bytes.js";
import { type Clock, systemClock } from "../base/clock.js";
import { hasCode, quote, refuse, SeracError, unless } from "../base/errors.js";
import { chunkingOf } from "../ingest/chunks/chunk-rows.js";
import type { Chunking } from "../ingest/documents/document.js";
import { DocumentChanged, type Entry, type Listing, type Origin, type Remark } from "../ingest/origins/origin.js";
import { LIMITS } from "../vectors/limits.js";
import {
  type DocumentOperations,
  inheritChunking,
  parseChunking,
  type PrepareDocumentsReply,
  type PrepareDocumentsRequest,
} from "./document-operations.js";
import type { Operations } from "./operations.js";

export type SyncTarget = DocumentOperations & Pick<Operations, "query">;

export interface SyncOptions extends PrepareDocumentsRequest {
  /** The `origin` of the chunks; by default the origin's URL. */
  readonly name?: string;
  /** An origin with no documents loses all its chunks, and is not taken for a disk that is missing. */
  readonly allowEmpty?: boolean;
  /** Refuses an origin that shows nothing even if the index has nothing from it, as a mistyped prefix does. */
  readonly needsDocuments?: boolean;
  /** Sends unchanged documents too, for their tags. */
  readonly retag?: boolean;
  readonly clock?: Clock;
}

export const SYNC_STATES = ["added", "updated", "unchanged", "removed", "skipped", "failed"] as const;
export type SyncCounts = Record<(typeof SYNC_STATES)[number], number>;

export interface SyncProblem extends Remark {
  readonly state: "skipped" | "failed";
  /** The fault is not in the document's content, so any chunks that it had are still there. */
  readonly isKept: boolean;
}

export interface SyncObserver {
  /** The origin and the index have been listed, and the settings accepted. */
  onPlanned?(): void;
  onProgress?(done: number, total: number): void;
  /** Not repeated for a problem that the pass before had too. */
  onProblem?(problem: SyncProblem): void;
}

interface Indexed {
  readonly version: string;
  readonly chunking: string;
}

interface Pass {
  readonly counts: SyncCounts;
  readonly observer: SyncObserver;
  readonly problems: Map<string, SyncProblem & { readonly version?: string }>;
  readonly abort: AbortController;
  failuresInRow: number;
}

/** Enough to fill the model's batches. A large document fills them alone, and holds more memory while it waits. */
const SMALL_BYTES = 256 * KIB;
const SMALL_AT_ONCE = 64;
const LARGE_AT_ONCE = 4;
const RETRY_PAUSES_MS = [100, 1000];
/** So many failures with no success between them are no longer about single documents. */
const OUTAGE_FAILURES = 8;

/** Makes an index hold what an origin holds. The index is the only state, so a pass may be cut off at any point. */
export class OriginSync {
  private readonly name: string;
  /** Those of the last pass. A document that gave no chunks is not in the index, and would be read again and again. */
  private problems: Pass["problems"] = new Map();

  constructor(
    private readonly serac: SyncTarget,
    private readonly origin: Origin,
    private readonly options: SyncOptions,
  ) {
    this.name = options.name ?? origin.url;
  }

  /** One pass. After `signal`, it returns what it has done so far. */
  async run(observer: SyncObserver = {}, signal?: AbortSignal): Promise<SyncCounts> {
    const counts = { added: 0, updated: 0, unchanged: 0, removed: 0, skipped: 0, failed: 0 };
    const pass: Pass = { counts, observer, problems: new Map(), abort: new AbortController(), failuresInRow: 0 };
    setMaxListeners(0, pass.abort.signal);
    const stop = (): void => pass.abort.abort();
    signal?.addEventListener("abort", stop);
    try {
      await this.carryOut(pass);
      if (!signal?.aborted) pass.abort.signal.throwIfAborted();
      this.problems.clear();
      return counts;
    } finally {
      signal?.removeEventListener("abort", stop);
      for (const [source, problem] of pass.problems) this.problems.set(source, problem);
    }
  }

  private async carryOut(pass: Pass): Promise<void> {
    const { bucket, index, model, retag } = this.options;
    // The index comes first: a document that another run adds meanwhile is then not taken for deleted.
    const indexed = (await this.readIndex().catch(unless("not_found"))) ?? new Map<string, Indexed>();
    const listing = await this.origin.list();
    const gone = this.goneFrom(listing, indexed);
    if (this.options.needsDocuments && listing.entries.length + listing.failed.length + gone.length === 0) {
      refuse(`${quote(this.origin.url)} holds no documents, or only hidden and excluded ones`);
    }
    const asked = inheritChunking(this.options, commonestChunking(indexed));
    const settings = await this.serac.prepareDocuments({ bucket, index, model, ...asked });
    pass.observer.onPlanned?.();
    for (const remark of listing.skipped) this.note(pass, { ...remark, state: "skipped", isKept: false });
    for (const remark of listing.failed) this.note(pass, { ...remark, state: "failed", isKept: true });

    const mayRechunk = this.options.chunkSize !== undefined || this.options.chunkOverlap !== undefined;
    const due = listing.entries.filter(({ source, version }) => {
      const [known, problem] = [indexed.get(source), this.problems.get(source)];
      if (!known && problem?.version === version) this.note(pass, problem);
      else if (retag || known?.version !== version) return true;
      else if (mayRechunk && known.chunking !== chunkingOf(settings)) return true;
      else pass.counts.unchanged++;
      return false;
    });

    let done = 0;
    const step = async (source: string, work: () => Promise<void>): Promise<void> => {
      await this.persist(pass, source, work);
      pass.observer.onProgress?.(++done, gone.length + due.length);
    };
    const put = (entry: Entry): Promise<void> =>
      step(entry.source, () => this.put(pass, entry, settings, indexed.has(entry.source)));
    const { signal } = pass.abort;
    await inParallel(gone, SMALL_AT_ONCE, signal, (source) => step(source, () => this.remove(pass, source)));
    const [small, large] = [
      due.filter(({ size }) => size <= SMALL_BYTES),
      due.filter(({ size }) => size > SMALL_BYTES),
    ];
    await Promise.all([inParallel(small, SMALL_AT_ONCE, signal, put), inParallel(large, LARGE_AT_ONCE, signal, put)]);
  }

  private async readIndex(): Promise<Map<string, Indexed>> {
    const { bucket, index } = this.options;
    const filter = { origin: this.name, chunk: 0 };
    const request = { bucket, index, filter, select: ["source", "version", "chunking"], topK: LIMITS.topK };
    const indexed = new Map<string, Indexed>();
    let cursor: string | undefined;
    do {
      const { hits, nextCursor } = await this.serac.query({ ...request, cursor });
      for (const { source, version, chunking } of hits.map(({ metadata }) => metadata)) {
        if (typeof source === "string") indexed.set(source, { version: String(version), chunking: String(chunking) });
      }
      cursor = nextCursor;
    } while (cursor !== undefined);
    return indexed;
  }

  private goneFrom(listing: Listing, indexed: ReadonlyMap<string, Indexed>): string[] {
    const present = new Set(listing.entries.map(({ source }) => source));
    const gone = [...indexed.keys()].filter((source) => !present.has(source) && listing.covers(source));
    if (gone.length === 0 || !listing.isEmpty || this.options.allowEmpty) return gone;
    return refuse(
      `${quote(this.origin.url)} shows no documents, and the index has ${gone.length} from it, so it may not be ` +
        "mounted, or --include and --exclude may leave none; nothing was removed. If it is meant to be empty, give --allow-empty",
    );
  }

  private async remove(pass: Pass, source: string): Promise<void> {
    const { bucket, index } = this.options;
    await this.serac.deleteDocument({ bucket, index, origin: this.name, source });
    pass.counts.removed++;
  }

  private async put(pass: Pass, entry: Entry, settings: PrepareDocumentsReply, isKnown: boolean): Promise<void> {
    const { bucket, index } = this.options;
    const { source } = entry;
    const document = await entry.open();
    if (!document) return;
    const name = { bucket, index, origin: this.name, source };
    const reply = await this.serac.putDocument({ ...name, ...settings, ...document, signal: pass.abort.signal });
    if (reply.state !== "indexed") this.note(pass, { source, ...reply, isKept: false, version: document.version });
    else if (!reply.changed) pass.counts.unchanged++;
    else pass.counts[isKnown ? "updated" : "added"]++;
  }

  /** Never rejects: an error that is not about this one document ends the pass. */
  private async persist(pass: Pass, source: string, work: () => Promise<void>): Promise<void> {
    const { clock = systemClock } = this.options;
    for (let attempt = 0; !pass.abort.signal.aborted; attempt++) {
      try {
        await work();
        pass.failuresInRow = 0;
        return;
      } catch (error) {
        if (pass.abort.signal.aborted) return;
        const mayPass = hasCode(error, "unavailable") || hasCode(error, "unknown_outcome");
        if (mayPass && attempt < RETRY_PAUSES_MS.length) {
          await clock.sleep(RETRY_PAUSES_MS[attempt]!);
          continue;
        }
        const isItsOwn = error instanceof DocumentChanged || hasCode(error, "invalid");
        const isOutage = !isItsOwn && (!mayPass || ++pass.failuresInRow >= OUTAGE_FAILURES);
        if (isOutage || !(error instanceof SeracError)) return pass.abort.abort(error);
        return this.note(pass, { source, state: "failed", reason: error.message, isKept: true });
      }
    }
  }

  private note(pass: Pass, problem: SyncProblem & { readonly version?: string }): void {
    const before = this.problems.get(problem.source);
    pass.counts[problem.state]++;
    pass.problems.set(problem.source, problem);
    if (before?.reason !== problem.reason || before.version !== problem.version) pass.observer.onProblem?.(problem);
  }
}

function commonestChunking(indexed: ReadonlyMap<string, Indexed>): Chunking | undefined {
  const tally = new Map<string, number>();
  for (const { chunking } of indexed.values()) tally.set(chunking, (tally.get(chunking) ?? 0) + 1);
  return parseChunking([...tally].sort((a, b) => b[1] - a[1])[0]?.[0]);
}

/** Unlike a limiter's queue, it holds no promise for an item that waits, and there may be millions. */
async function inParallel<Item>(
  items: readonly Item[],
  width: number,
  signal: AbortSignal,
  work: (item: Item) => Promise<void>,
): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < items.length && !signal.aborted) await work(items[next++]!);
  };
  await Promise.all(Array.from({ length: width }, lane));
}
