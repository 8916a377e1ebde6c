import type { Clock } from "../base/clock.js";
import { SeracError } from "../base/errors.js";
import { errnoOf } from "../storage/system-error.js";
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
    const cancel = this.clock.schedule(TIMEOUT_MINUTES * 60_000, () => timeout.abort());
    try {
      return await this.pool.run(task, files, timeout.signal);
    } catch (error) {
      const isOutOfMemory = error instanceof Error && errnoOf(error.cause) === "ERR_WORKER_OUT_OF_MEMORY";
      if (!isOutOfMemory && !timeout.signal.aborted) throw error;
      // Trying again would end in the same way, and hold up the table's other files.
      const limit = isOutOfMemory ? `${HEAP_MB} MiB of memory` : `${TIMEOUT_MINUTES} minutes`;
      const what = `"${task.job.inputs[0]?.path}" and the files beside it`;
      throw new SeracError(
        "unsupported",
        `rewriting ${what} takes more than ${limit}; compact them with another engine`,
      );
    } finally {
      cancel();
    }
  }
}
