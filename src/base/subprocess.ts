import { type ChildProcess, fork, type Serializable } from "node:child_process";
import { createRequire } from "node:module";
import { Socket } from "node:net";
import { reportIncident } from "./incidents.js";

const KEPT_STDERR_CHARACTERS = 500;

export interface SubprocessOptions<Received> {
  /** A name among package.json's `imports`. */
  readonly entry: string;
  readonly env: NodeJS.ProcessEnv;
  readonly nodeFlags?: readonly string[];
  readonly onMessage: (message: Received) => void;
  /** Receives each new output with some of what came before, so that no phrase is cut in two. */
  readonly onStderr?: (text: string) => void;
  readonly onEnd: (ending: Ending) => void;
}

export interface Ending {
  /** Such as "exited with code 1". */
  readonly how: string;
  /** The end of its standard error. */
  readonly lastWords: string;
  readonly signal: NodeJS.Signals | null;
}

/** A child process that exchanges messages with this one, and holds no state that killing it would lose. */
export class Subprocess<Sent extends Serializable, Received> {
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;
  private stderr = "";
  private stopping = false;

  constructor({ entry, env, nodeFlags = [], onMessage, onStderr, onEnd }: SubprocessOptions<Received>) {
    this.child = fork(createRequire(import.meta.url).resolve(entry), {
      // Flags such as --inspect and --eval are meant for the parent alone.
      execArgv: [...nodeFlags],
      env,
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
      // In a process group of its own, the child is out of reach of the terminal's Ctrl-C while the parent drains.
      detached: process.platform !== "win32",
    });
    this.child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      onStderr?.(this.stderr + text);
      this.remember(text);
    });
    // The entry point sends nothing else.
    this.child.on("message", (message) => onMessage(message as Received));
    // "close" follows a failure to spawn, and reports it.
    this.child.on("error", (error) => this.kill(error.message));
    this.ended = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
        if (!this.stopping) reportIncident({ kind: "worker_death", entry });
        onEnd({ how, lastWords: this.stderr.trim(), signal });
        resolve();
      });
    });
  }

  /** Resolves once the system has taken the message, or cannot. A failure ends the process, so `onEnd` reports it. */
  send(message: Sent): Promise<void> {
    return new Promise((resolve) => {
      if (!this.child.connected) return resolve();
      this.child.send(message, (error) => {
        if (error) this.kill(error.message);
        resolve();
      });
    });
  }

  kill(reason: string): void {
    this.remember(`\n${reason}`);
    if (this.child.pid !== undefined && !this.child.killed) this.child.kill("SIGKILL");
  }

  stop(): Promise<void> {
    this.stopping = true;
    this.holdParent(true);
    this.kill("it was stopped");
    return this.ended;
  }

  /** Whether the child keeps this process alive. One that is being stopped always does. */
  holdParent(hold: boolean): void {
    const action = hold || this.stopping ? "ref" : "unref";
    this.child[action]();
    this.child.channel?.[action]();
    if (this.child.stderr instanceof Socket && !this.child.stderr.destroyed) this.child.stderr[action]();
  }

  private remember(text: string): void {
    this.stderr = (this.stderr + text).slice(-KEPT_STDERR_CHARACTERS);
  }
}
