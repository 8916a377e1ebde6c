// What the server is compared with, each in processes of its own.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { EngineSetup } from "./engine-process.js";
import type { Target } from "./load.js";

export class References {
  private readonly bare = start("bare-route.ts");
  private readonly engines: ChildProcess[];

  constructor(setup: EngineSetup) {
    this.engines = Array.from({ length: availableParallelism() }, (_, core) =>
      start("engine-process.ts", JSON.stringify({ ...setup, folder: join(setup.folder, `core-${core}`) })),
    );
  }

  /** Call it once, at once. Gives the bare route. */
  async started(): Promise<Target> {
    const [url] = await Promise.all([this.bare, ...this.engines].map(nextMessage));
    return { url: String(url), pid: this.bare.pid! };
  }

  /** Queries a second, with an engine on each core. */
  async engineRate(durationMs: number): Promise<number> {
    for (const engine of this.engines) engine.send(durationMs);
    const rates = await Promise.all(this.engines.map(nextMessage));
    return rates.reduce((sum: number, rate) => sum + Number(rate), 0);
  }

  stop(): void {
    for (const child of [this.bare, ...this.engines]) child.kill("SIGKILL");
  }
}

function start(file: string, ...args: string[]): ChildProcess {
  return fork(new URL(file, import.meta.url), args);
}

async function nextMessage(child: ChildProcess): Promise<unknown> {
  const listening = new AbortController();
  const ended = once(child, "exit", listening).then(() => Promise.reject(new Error("a reference's process ended")));
  const [message] = await Promise.race([once(child, "message", listening), ended]).finally(() => listening.abort());
  return message;
}
