import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type { ParquetCalls } from "./parquet-worker.js";

/** Starting a thread takes longer than reading a small file, and Spark writes folders of hundreds. */
let spare: ParquetThread | undefined;

/** A thread that runs parquet-worker.ts. It takes one call at a time. */
export class ParquetThread {
  private readonly worker = new Worker(createRequire(import.meta.url).resolve("#parquet-worker"), { execArgv: [] });
  private failure: unknown;

  private constructor() {
    this.worker.on("error", (error) => (this.failure ??= error));
  }

  static take(): ParquetThread {
    const thread = spare && !spare.failure ? spare : new ParquetThread();
    spare = undefined;
    return thread;
  }

  async call<Name extends keyof ParquetCalls>(
    name: Name,
    ...args: Parameters<ParquetCalls[Name]>
  ): Promise<Awaited<ReturnType<ParquetCalls[Name]>>> {
    if (this.failure) throw this.failure;
    this.worker.ref();
    this.worker.postMessage([name, args]);
    const [{ result, problem }] = await once(this.worker, "message");
    this.worker.unref();
    if (problem !== undefined) throw new Error(problem);
    return result;
  }

  /** `mayKeep` says that the thread has taken little memory. */
  static async release(thread: ParquetThread, mayKeep: boolean): Promise<void> {
    await thread.call("close").catch((error: unknown) => (thread.failure ??= error));
    if (mayKeep && !spare && !thread.failure) spare = thread;
    else await thread.worker.terminate();
  }
}
