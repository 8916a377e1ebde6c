import { createRequire } from "node:module";
import { MessageChannel, type ResourceLimits } from "node:worker_threads";
import type { Piscina } from "piscina";
import { messageOf, SeracError } from "../base/errors.js";
import { lazyLibrary } from "../base/lazy.js";
import { type ChannelObjects, serveObjects } from "./object-channel.js";
import { fromOutcome, type Outcome } from "./worker-protocol.js";

const loadPiscina = lazyLibrary<{ Piscina: typeof Piscina }>("piscina");

/** A WebAssembly memory never shrinks, so an idle worker is ended to give its memory back. */
const IDLE_TIMEOUT_MS = 10_000;

/** Worker threads, started when they are needed. One that dies is replaced; its job fails, and is safe to run again. */
export class WorkerPool {
  private pool: Piscina | undefined;
  private closing: Promise<void> | undefined;

  /** `entry` is among the `imports` of package.json. */
  constructor(
    private readonly entry: string,
    private readonly threads: number,
    private readonly resourceLimits?: ResourceLimits,
  ) {}

  /** The worker gets the task, with a `port` that leads to `objects`. */
  async run<Result>(task: { readonly kind: string }, objects: ChannelObjects, signal?: AbortSignal): Promise<Result> {
    if (this.closing) throw new SeracError("unavailable", "the engine is shutting down");
    this.pool ??= new (loadPiscina().Piscina)({
      filename: createRequire(import.meta.url).resolve(this.entry),
      minThreads: 0,
      maxThreads: this.threads,
      idleTimeout: IDLE_TIMEOUT_MS,
      // A worker that waits on Atomics between tasks would not hear the replies to its requests.
      atomics: "disabled",
      execArgv: [],
      ...(this.resourceLimits && { resourceLimits: this.resourceLimits }),
    }).on("error", () => {
      // An idle worker died. No job is lost, and the next one starts a new worker.
    });
    const { port1, port2 } = new MessageChannel();
    serveObjects(port1, objects);
    let outcome: Outcome<Result>;
    try {
      outcome = await this.pool.run({ ...task, port: port2 }, { transferList: [port2], signal });
    } catch (error) {
      // A task fails as soon as its worker is told to stop. Until it has, the worker may use what the task lent it.
      await this.closing;
      throw new SeracError("unavailable", `a build worker stopped during a ${task.kind} job: ${messageOf(error)}`, {
        cause: error,
      });
    } finally {
      port1.close();
    }
    return fromOutcome(outcome);
  }

  close(): Promise<void> {
    return (this.closing ??= this.pool?.destroy() ?? Promise.resolve());
  }
}
