import type { Clock } from "../base/clock.js";
import type { JobFiles, ReadJob, RewriteJob, Rewritten, RowWorker } from "../tables/maintenance/rewrite-rows.js";
import type { CompactionTask } from "./compaction-worker.js";
import { WorkerPool } from "./worker-pool.js";

const HEAP_MB = 2048;
const TIMEOUT_MINUTES = 60;

/** Decodes and encodes a table's files in worker threads, each with a limit on its memory and its time. */
export class CompactionRunner implements RowWorker {
  private readonly pool: WorkerPool;

  constructor(
    private readonly clock: Clock,
    threads: number,
  ) {
    this.pool = new WorkerPool("#compaction-worker", threads, { maxOldGenerationSizeMb: HEAP_MB });
  }

  rewrite(files: JobFiles, job: RewriteJob): Promise<Rewritten> {
    return this.run({ kind: "compaction", job }, files);
  }

  findLive(files: JobFiles, job: ReadJob): Promise<Uint8Array[]> {
    return this.run({ kind: "live-rows", job }, files);
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private async run<Result>(task: CompactionTask, files: JobFiles): Promise<Result> {
    const timeout = new AbortController();
    const cancel = this.clock.schedule(TIMEOUT_MINUTES * 60_000, () =>
      timeout.abort(`it took more than ${TIMEOUT_MINUTES} minutes; lower the table's targetFileSizeMB`),
    );
    try {
      return await this.pool.run(task, files, timeout.signal);
    } finally {
      cancel();
    }
  }
}
