import type { Clock } from "../base/clock.js";
import { SeracError } from "../base/errors.js";
import type { ModelFiles, ModelSpec } from "./catalog.js";
import { ModelProcess, ProcessDeath } from "./model-process.js";
import type { Results, WorkRequest } from "./protocol.js";

export type LocalSpec = Pick<ModelSpec, "name" | "windowTokens">;

export interface SupervisorOptions {
  /** Called before each process starts, so that a cache that was damaged or deleted meanwhile heals. */
  readonly findFiles: () => Promise<ModelFiles<string>>;
  readonly threads: number;
  readonly clock: Clock;
  readonly onNotice?: (message: string) => void;
}

const MAX_ATTEMPTS = 3;
/** How a native library dies on a processor or a system that it was not built for. */
const NATIVE_CRASHES: ReadonlySet<NodeJS.Signals | null> = new Set(["SIGILL", "SIGSEGV", "SIGBUS", "SIGABRT"] as const);

/** Keeps one model loaded in an inference process, and replaces the process when it dies. */
export class ModelSupervisor {
  private current: ModelProcess | undefined;
  private starting: Promise<ModelProcess> | undefined;
  private nativeFailure: string | undefined;

  constructor(
    private readonly spec: LocalSpec,
    private readonly options: SupervisorOptions,
  ) {}

  /** Callers share one start, and its failure. The next caller after a failure tries afresh. */
  async ready(): Promise<ModelProcess> {
    if (this.current?.alive) return this.current;
    this.starting ??= this.start().finally(() => (this.starting = undefined));
    return this.starting;
  }

  /** One call at a time. */
  ask<Asked extends WorkRequest>(request: Asked): Promise<Results[Asked["kind"]]> {
    const doing = request.kind === "embed" ? "embedding" : "reranking";
    return this.survivingDeaths(doing, async () => (await this.ready()).ask(request));
  }

  /** No call may be in flight. */
  async stop(): Promise<void> {
    await this.current?.stop();
  }

  private async start(): Promise<ModelProcess> {
    const files = await this.options.findFiles();
    this.current = await this.survivingDeaths("loading", () => this.load(files));
    return this.current;
  }

  private async load(files: ModelFiles<string>): Promise<ModelProcess> {
    const { windowTokens } = this.spec;
    const { threads, clock } = this.options;
    const child = new ModelProcess(clock);
    try {
      const { nativeFailure } = this;
      const loaded = await child.ask({ kind: "load", files, windowTokens, threads, nativeFailure });
      if (loaded.nativeFailure !== undefined) this.fallBack(loaded.nativeFailure);
      return child;
    } catch (error) {
      await child.stop();
      if (error instanceof ProcessDeath && NATIVE_CRASHES.has(error.signal)) {
        this.fallBack(`it crashed with ${error.signal}`);
      }
      throw error;
    }
  }

  private fallBack(reason: string): void {
    if (this.nativeFailure !== undefined) return;
    this.nativeFailure = reason;
    this.options.onNotice?.(
      `the native ONNX Runtime did not load (${reason}), so ${this.spec.name} runs on WebAssembly, which is several ` +
        "times slower. If onnxruntime-node is missing, install Serac again with ONNXRUNTIME_NODE_INSTALL=skip set",
    );
  }

  private async survivingDeaths<Result>(doing: string, action: () => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await action();
      } catch (cause) {
        if (!(cause instanceof ProcessDeath)) throw cause;
        if (attempt < MAX_ATTEMPTS) continue;
        throw new SeracError(
          "unavailable",
          `the process that runs ${this.spec.name} died ${attempt} times while ${doing}; the last one ` +
            `${cause.message}. Check that the machine has memory to spare, then try again`,
          { cause },
        );
      }
    }
  }
}
