import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import { Socket } from "node:net";
import type { Clock } from "../base/clock.js";
import { invariant, SeracError } from "../base/errors.js";
import type { Reply, Request, Results } from "./protocol.js";

/** Far beyond any request's honest time, even on WASM on a busy machine. */
const REPLY_TIMEOUT_MS = 300_000;
const KEPT_STDERR_CHARACTERS = 500;

/** The process ended before it replied. Requests change nothing, so they can be repeated on another. */
export class ProcessDeath extends Error {
  readonly signal: NodeJS.Signals | null;

  constructor(message: string, signal: NodeJS.Signals | null) {
    super(message);
    this.signal = signal;
  }
}

/** The parent's end of one inference process. It keeps the parent alive only while a reply is awaited. */
export class ModelProcess {
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;
  private settle: ((outcome: Reply | ProcessDeath) => void) | undefined;
  private death: ProcessDeath | undefined;
  private stderr = "";

  constructor(private readonly clock: Clock) {
    this.child = fork(createRequire(import.meta.url).resolve("#inference-process"), {
      // Flags such as --inspect and --eval are meant for the parent alone.
      execArgv: [],
      env: { ...process.env, ORT_DISABLE_TELEMETRY: "1" },
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
      // In a process group of its own, the child is out of reach of the terminal's Ctrl-C while the parent drains.
      detached: process.platform !== "win32",
    });
    this.child.stderr?.setEncoding("utf8").on("data", (text: string) => this.remember(text));
    this.child.on("message", (reply: Reply) => this.settle?.(reply));
    // "close" follows a failure to spawn or to send, and reports it.
    this.child.on("error", (error) => this.kill(error.message));
    this.ended = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
        const said = this.stderr.trim();
        this.death = new ProcessDeath(said ? `${how} (${said})` : how, signal);
        this.settle?.(this.death);
        resolve();
      });
    });
  }

  get alive(): boolean {
    return this.death === undefined;
  }

  async ask<Asked extends Request>(request: Asked): Promise<Results[Asked["kind"]]> {
    if (this.death) throw this.death;
    invariant(!this.settle, "an inference process has one request in flight at a time");
    this.holdParent("ref");
    const stopWatching = this.clock.schedule(REPLY_TIMEOUT_MS, () =>
      this.kill(`no reply in ${REPLY_TIMEOUT_MS / 1000} seconds`),
    );
    const outcome = await new Promise<Reply | ProcessDeath>((resolve) => {
      this.settle = resolve;
      if (this.child.connected) this.child.send(request);
    });
    this.settle = undefined;
    stopWatching();
    this.holdParent("unref");
    if (outcome instanceof ProcessDeath) throw outcome;
    if (!outcome.ok) throw new SeracError(outcome.code, outcome.message);
    // The process answers each kind of request with that kind's result.
    return outcome.result as Results[Asked["kind"]];
  }

  /** The process holds no state, so nothing is lost by killing it. */
  stop(): Promise<void> {
    this.holdParent("ref");
    this.child.kill("SIGKILL");
    return this.ended;
  }

  private kill(reason: string): void {
    this.remember(`\n${reason}`);
    if (this.child.pid !== undefined && !this.child.killed) this.child.kill("SIGKILL");
  }

  private remember(text: string): void {
    this.stderr = (this.stderr + text).slice(-KEPT_STDERR_CHARACTERS);
  }

  private holdParent(action: "ref" | "unref"): void {
    this.child[action]();
    this.child.channel?.[action]();
    if (this.child.stderr instanceof Socket && !this.child.stderr.destroyed) this.child.stderr[action]();
  }
}
