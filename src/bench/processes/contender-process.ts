import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { SeracError } from "../../base/errors.js";
import type { PlacedIndex } from "../contenders/contender.js";
import { PYTHON } from "../peers/install.js";
import type { Host } from "./host.js";
import { ONE_THREAD } from "./pinning.js";

const KEPT_STDERR_CHARACTERS = 600;

export interface ProcessOptions {
  /** Asks for one thread, and is put before the command. */
  readonly pinning?: readonly string[];
  readonly signal?: AbortSignal;
}

/** A fresh process with a `Host` in it, which takes one call at a time. */
export class ContenderProcess {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly replies: AsyncIterator<string>;
  private readonly ended: Promise<string>;
  private stderr = "";

  constructor(
    private readonly index: PlacedIndex,
    { pinning, signal }: ProcessOptions,
  ) {
    const { resolve } = createRequire(import.meta.url);
    const isPython = index.contender === "faiss";
    const program = isPython ? [PYTHON, resolve("#faiss-host")] : [process.execPath, resolve("#bench-host")];
    const [command, ...args] = [...(pinning ?? []), ...program];
    const env = { ...process.env, ...(pinning && ONE_THREAD), ...(isPython && { PYTHONPATH: index.library }) };
    this.child = spawn(command!, args, { env, signal, killSignal: "SIGKILL" });
    const remember = (text: string): unknown => (this.stderr = (this.stderr + text).slice(-KEPT_STDERR_CHARACTERS));
    this.child.stderr.setEncoding("utf8").on("data", remember);
    // "close" follows both, and `call` reports it.
    this.child.on("error", (error) => remember(error.message));
    this.child.stdin.on("error", () => {});
    this.replies = createInterface({ input: this.child.stdout })[Symbol.asyncIterator]();
    this.ended = new Promise((done) => this.child.on("close", (code, by) => done(by ?? `status ${code}`)));
  }

  get pid(): number {
    return this.child.pid!;
  }

  async call<Method extends keyof Host>(
    method: Method,
    argument: Parameters<Host[Method]>[0],
  ): Promise<Awaited<ReturnType<Host[Method]>>> {
    this.child.stdin.write(`${JSON.stringify({ method, argument })}\n`);
    const reply = await this.replies.next();
    if (!reply.done) return JSON.parse(reply.value);
    const how = await this.ended;
    const lastWords = this.stderr.trim().replace(/\s+/g, " ") || "it may have run out of memory";
    throw new SeracError("unavailable", `the process of ${this.index.contender} ended with ${how}: ${lastWords}`);
  }

  async end(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.ended;
  }
}
