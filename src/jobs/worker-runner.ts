import type { JobObjects } from "../vectors/build/job.js";
import type { JobKind, JobParams, JobResult, JobRunner } from "../vectors/build/jobs.js";
import { WorkerPool } from "./worker-pool.js";
import type { WorkerTask } from "./worker-protocol.js";

/** Runs an index's jobs in worker threads. */
export class WorkerRunner implements JobRunner {
  private readonly pool: WorkerPool;

  constructor(
    private readonly objects: JobObjects,
    threads: number,
  ) {
    this.pool = new WorkerPool("#build-worker", threads);
  }

  run<K extends JobKind>(kind: K, params: JobParams<K>): Promise<JobResult<K>> {
    const task: Omit<WorkerTask, "port"> = { kind, params };
    return this.pool.run(task, this.objects);
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
