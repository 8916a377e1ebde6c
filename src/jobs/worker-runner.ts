import { createRequire } from "node:module";
import { MessageChannel } from "node:worker_threads";
import { Piscina } from "piscina";
import { messageOf, SeracError } from "../base/errors.js";
import type { JobObjects } from "../vectors/build/job.js";
import type { JobKind, JobParams, JobResult, JobRunner } from "../vectors/build/jobs.js";
import {
  fromOutcome,
  type ObjectReply,
  type ObjectRequest,
  type Outcome,
  toOutcome,
  type WorkerTask,
} from "./worker-protocol.js";

/** A WebAssembly memory never shrinks, so an idle worker is ended to give its memory back. */
const IDLE_TIMEOUT_MS = 10_000;

/** Runs jobs in worker threads. The pool replaces a worker that dies; its job fails, and is safe to run again. */
export class WorkerRunner implements JobRunner {
  private pool: Piscina | undefined;
  private closed = false;
  private readonly objects: JobObjects;
  private readonly threads: number;

  constructor(objects: JobObjects, threads: number) {
    this.objects = objects;
    this.threads = threads;
  }

  async run<K extends JobKind>(kind: K, params: JobParams<K>): Promise<JobResult<K>> {
    if (this.closed) throw new SeracError("unavailable", "the engine is shutting down");
    this.pool ??= new Piscina({
      filename: createRequire(import.meta.url).resolve("#build-worker"),
      minThreads: 0,
      maxThreads: this.threads,
      idleTimeout: IDLE_TIMEOUT_MS,
      // A worker that waits on Atomics between tasks would not hear the replies to its requests.
      atomics: "disabled",
      execArgv: [],
    }).on("error", () => {
      // An idle worker died. No job is lost, and the next one starts a new worker.
    });
    const { port1, port2 } = new MessageChannel();
    port1.on("message", ({ id, key, bytes }: ObjectRequest) => {
      void toOutcome<Uint8Array | void>(bytes ? this.objects.write(key, bytes) : this.objects.read(key)).then(
        (outcome) => {
          port1.postMessage({ id, outcome } satisfies ObjectReply);
        },
      );
    });
    let outcome: Outcome<JobResult<K>>;
    try {
      outcome = await this.pool.run({ kind, params, port: port2 } satisfies WorkerTask, { transferList: [port2] });
    } catch (error) {
      throw new SeracError("unavailable", `a build worker stopped during a ${kind} job: ${messageOf(error)}`, {
        cause: error,
      });
    } finally {
      port1.close();
    }
    return fromOutcome(outcome);
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.pool?.destroy();
  }
}
