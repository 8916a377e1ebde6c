import { decodeMetadataValue } from "../api/s3/header-text.js";
import { quote } from "../base/errors.js";
import { OriginSync, SYNC_STATES, type SyncCounts, type SyncObserver } from "../engine/origin-sync.js";
import { watchOrigin } from "../engine/origin-watch.js";
import { openOrigin, type OriginOptions } from "../ingest/origins/open-origin.js";
import { isS3Url, type Origin } from "../ingest/origins/origin.js";
import type { Connection } from "./connect.js";
import type { IngestFlags } from "./ingest-flags.js";
import type { Reporter } from "./reporter.js";
import { stopSignal } from "./signals.js";
import { countOf } from "./terminal-text.js";

/** A folder tells of its changes, so its rescan is only for those that the system loses. */
const RESCAN_MS = 300_000;
const POLL_MS = 60_000;
/** A tree may have thousands of images. Every failure is named. */
const NAMED_PER_CAUSE = 3;

export function originOptionsOf(flags: IngestFlags): OriginOptions {
  const { include, exclude, store, s3Endpoint, sourceEndpoint: endpoint = s3Endpoint } = flags;
  const ownFolders = [store, flags.cacheFolder, flags.modelFolder].filter((folder) => folder !== undefined);
  const ownStore = isS3Url(store) && endpoint === s3Endpoint ? store : undefined;
  return { include, exclude, endpoint, ownFolders, ownStore, decodeMetadata: decodeMetadataValue };
}

/** False if a document failed. */
export async function ingestDocuments(
  path: string,
  flags: IngestFlags,
  serac: Connection,
  reporter: Reporter,
): Promise<boolean> {
  const { index, model, chunkSize, chunkOverlap, allowEmpty, retag, origin: name } = flags;
  const origin = await openOrigin(path, originOptionsOf(flags));
  try {
    const settings = { ...index, model, chunkSize, chunkOverlap, allowEmpty, retag, name };
    const sync = new OriginSync(serac.syncTarget, origin, { ...settings, needsDocuments: !flags.watch && !allowEmpty });
    const output = new SyncOutput(reporter, `${index.bucket}/${index.index}`);
    reporter.progress("Listing");
    if (flags.watch) {
      await follow(origin, sync, output, flags);
      // A server flushes by itself, and may be stopping too.
      if (flags.endpoint === undefined) await serac.flush(index);
      return true;
    }
    const counts = await sync.run(output.observer());
    reporter.progress("Indexing");
    await serac.optimize({ ...index, merge: "tiers" }).finally(() => output.summarize(counts));
    return counts.failed === 0;
  } finally {
    await origin.close();
  }
}

function follow(origin: Origin, sync: OriginSync, output: SyncOutput, flags: IngestFlags): Promise<void> {
  const { reporter } = output;
  const signal = stopSignal();
  let isFirst = true;
  return watchOrigin(origin, sync, {
    ...output.observer(),
    intervalMs: flags.interval ?? (origin.watch ? RESCAN_MS : POLL_MS),
    signal,
    onTrouble: (message) => reporter.warn(`${message}; still watching`),
    onPass(counts) {
      reporter.clear();
      if (isFirst || output.hasNews(counts)) output.summarize(counts);
      if (isFirst && !signal.aborted) reporter.notice(`Watching ${quote(origin.url)} for changes; Ctrl-C stops.`);
      isFirst = false;
    },
  });
}

class SyncOutput {
  /** How many documents were newly skipped for each cause since the last summary. */
  private readonly skips = new Map<string, number>();
  private hasNewFailure = false;

  constructor(
    readonly reporter: Reporter,
    private readonly index: string,
  ) {}

  observer(): SyncObserver {
    const { reporter, skips } = this;
    return {
      onProgress: (done, total) =>
        reporter.advance("Embedding", done / total, `${done.toLocaleString("en-US")} of ${countOf(total, "document")}`),
      onProblem: ({ state, source, reason, isKept }) => {
        if (state === "failed") this.hasNewFailure = true;
        else if (skips.set(reason, (skips.get(reason) ?? 0) + 1).get(reason)! > NAMED_PER_CAUSE) return;
        reporter.notice(`${state} ${JSON.stringify(source)}: ${reason}${isKept ? " (any earlier chunks stay)" : ""}`);
      },
    };
  }

  hasNews({ added, updated, removed }: SyncCounts): boolean {
    return added + updated + removed + this.skips.size > 0 || this.hasNewFailure;
  }

  summarize(counts: SyncCounts): void {
    for (const [reason, count] of this.skips) {
      if (count > NAMED_PER_CAUSE) this.reporter.notice(`skipped ${count - NAMED_PER_CAUSE} more: ${reason}`);
    }
    this.skips.clear();
    this.hasNewFailure = false;
    this.reporter.clear();
    const parts = SYNC_STATES.map((state) => `${counts[state].toLocaleString("en-US")} ${state}`);
    process.stdout.write(`Documents in ${this.index}: ${parts.join(", ")}.\n`);
  }
}
