import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { Host } from "./host.js";

/** A fresh process with a `Host` in it, which takes one call at a time. */
export class ContenderProcess {
  private readonly child: ChildProcess;
  private readonly exited: Promise<unknown[]>;

  static async start(): Promise<ContenderProcess> {
    const started = new ContenderProcess();
    await started.reply();
    return started;
  }

  private constructor() {
    this.child = fork(new URL("child.ts", import.meta.url), { stdio: ["ignore", process.stderr, "inherit", "ipc"] });
    this.exited = once(this.child, "exit");
  }

  async call<Method extends keyof Host>(
    method: Method,
    ...args: Parameters<Host[Method]>
  ): Promise<Awaited<ReturnType<Host[Method]>>> {
    this.child.send({ method, args });
    // The child sends back what that method returned.
    return (await this.reply()) as Awaited<ReturnType<Host[Method]>>;
  }

  async end(): Promise<void> {
    this.child.kill();
    await this.exited;
  }

  private reply(): Promise<unknown> {
    return Promise.race([
      once(this.child, "message").then(([{ result }]) => result),
      this.exited.then(([code, signal]) => {
        throw new Error(`a contender's process ended with ${signal ?? `status ${code}`}`);
      }),
    ]);
  }
}
