import type { Arena } from "../../kernels/arena.js";
import { Scratch } from "../../kernels/scratch.js";
import { deletesJob } from "./deletes-job.js";
import { flushJob } from "./flush-job.js";
import { graphJob } from "./graph-job.js";
import type { JobContext, JobObjects } from "./job.js";
import { mergeJob } from "./merge-job.js";

const JOBS = { flush: flushJob, merge: mergeJob, graph: graphJob, deletes: deletesJob };

export type JobKind = keyof typeof JOBS;
export type JobParams<K extends JobKind> = Parameters<(typeof JOBS)[K]>[1];
export type JobResult<K extends JobKind> = Awaited<ReturnType<(typeof JOBS)[K]>>;

/** Runs jobs somewhere. */
export interface JobRunner {
  run<K extends JobKind>(kind: K, params: JobParams<K>): Promise<JobResult<K>>;
  /** Abandons the jobs under way. */
  close(): Promise<void>;
}

/** Runs a job on this thread. */
export async function runJob<K extends JobKind>(
  kind: K,
  params: JobParams<K>,
  objects: JobObjects,
  arena: Arena,
): Promise<JobResult<K>> {
  // The type checker cannot see that one K picks both the function and its parameters.
  const job = JOBS[kind] as (context: JobContext, params: JobParams<K>) => Promise<JobResult<K>>;
  const scratch = new Scratch(arena);
  try {
    return await job({ objects, scratch }, params);
  } finally {
    scratch.release();
  }
}
