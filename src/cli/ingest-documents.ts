import { decodeMetadataValue } from "../api/s3/header-text.js";
import { quote } from "../base/errors.js";
import {
  OriginSync,
  SYNC_STATES,
  type SyncCounts,
  type SyncObserver,
  type SyncProblem,
} from "../engine/origin-sync.js";
import { watchOrigin } from "../engine/origin-watch.js";
import { openOrigin, type OriginOptions } from "../ingest/origins/open-origin.js";
import { isS3Url, type Origin } from "../ingest/origins/origin.js";
import type { Connection } from "./connect.js";
import { EXIT } from "./failure.js";
import type { IngestFlags } from "./ingest-flags.js";
import { printJson } from "./print-json.js";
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

/** Returns the exit code. */
export async function ingestDocuments(
  path: string,
  flags: IngestFlags,
  serac: Connection,
  reporter: Reporter,
): Promise<number> {
  const { index, model, chunkSize, chunkOverlap, allowEmpty, retag, origin: name } = flags;
  const origin = await openOrigin(path, originOptionsOf(flags));
  try {
    const settings = { ...index, model, chunkSize, chunkOverlap, allowEmpty, retag, name };
    const sync = new OriginSync(serac.syncTarget, origin, { ...settings, needsDocuments: !flags.watch && !allowEmpty });
    const output = new SyncOutput(reporter, flags);
    reporter.progress("Listing");
    if (flags.watch) {
      const hasCaughtUp = await follow(origin, sync, output, flags);
      // A server flushes by itself, and may be stopping too.
      if (flags.endpoint === undefined) await serac.flush(index);
      return hasCaughtUp ? 0 : EXIT.interrupted;
    }
    const counts = await sync.run(output.observer());
    reporter.progress("Indexing");
    await serac.optimize({ ...index, merge: "tiers" }).finally(() => output.summarize(counts));
    return counts.failed === 0 ? 0 : EXIT.failed;
  } finally {
    await origin.close();
  }
}

/** False if it was stopped before it had been through the origin once. */
async function follow(origin: Origin, sync: OriginSync, output: SyncOutput, flags: IngestFlags): Promise<boolean> {
  const { reporter } = output;
  const signal = stopSignal();
  let isFirst = true;
  let hasCaughtUp = false;
  await watchOrigin(origin, sync, {
    ...output.observer(),
    intervalMs: flags.interval ?? (origin.watch ? RESCAN_MS : POLL_MS),
    signal,
    onTrouble(message) {
      reporter.clear();
      reporter.warn(`${message}; still watching`);
    },
    onPass(counts) {
      reporter.clear();
      if (isFirst || output.hasNews(counts)) output.summarize(counts);
      if (isFirst && !signal.aborted) reporter.notice(`Watching ${quote(origin.url)} for changes; Ctrl-C stops.`);
      isFirst = false;
      hasCaughtUp ||= !signal.aborted;
    },
  });
  return hasCaughtUp;
}

class SyncOutput {
  /** How many documents were newly skipped for each cause since the last summary. */
  private readonly skips = new Map<string, number>();
  private hasNewFailure = false;
  private readonly problems: Omit<SyncProblem, "isKept">[] = [];

  constructor(
    readonly reporter: Reporter,
    private readonly flags: Pick<IngestFlags, "index" | "json">,
  ) {}

  observer(): SyncObserver {
    const { reporter, skips } = this;
    return {
      onProgress: (done, total) =>
        reporter.advance("Embedding", done / total, `${done.toLocaleString("en-US")} of ${countOf(total, "document")}`),
      onProblem: ({ state, source, reason, isKept }) => {
        this.problems.push({ state, source, reason });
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
    const { index, json } = this.flags;
    const problems = this.problems.splice(0);
    if (json) return printJson({ ...index, kind: "documents", ...counts, problems });
    const parts = SYNC_STATES.map((state) => `${counts[state].toLocaleString("en-US")} ${state}`);
    process.stdout.write(`Documents in ${index.bucket}/${index.index}: ${parts.join(", ")}.\n`);
  }
}
