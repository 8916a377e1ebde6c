import { constants } from "node:os";
import { startServer } from "../api/server.js";
import { messageOf } from "../base/errors.js";
import { openEngine } from "../engine/open-engine.js";
import { engineOptionsOf } from "./engine-options.js";
import type { StoreFlags } from "./flags.js";
import { Reporter } from "./reporter.js";

export interface ServeFlags extends StoreFlags {
  readonly host: string;
  readonly port: number;
}

/** npm passes on the Ctrl-C that its child also got from the terminal, so one key press can arrive twice. */
const ECHO_MS = 1000;
const SIGNAL_EXIT_BASE = 128;

export async function serve(flags: ServeFlags): Promise<void> {
  const reporter = new Reporter();
  const engine = await openEngine(engineOptionsOf(flags, reporter));
  const signalled = firstSignal();
  let isStopping = false;
  try {
    const { host, port } = flags;
    const server = await startServer(engine, { host, port, onNotice: (message) => reporter.notice(message) });
    process.stdout.write(`Serac is listening on ${server.url}\n`);
    engine.resume().catch((error: unknown) => {
      if (!isStopping) reporter.warn(`could not take up unfinished work: ${messageOf(error)}`);
    });
    await signalled;
    isStopping = true;
    reporter.notice("Finishing the requests under way; a second signal stops at once.");
    await server.close();
  } finally {
    await engine.close();
  }
}

/** A later signal ends the process, which loses nothing that was acknowledged. */
function firstSignal(): Promise<void> {
  let firstAtMs: number | undefined;
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"] as const) {
      process.on(signal, () => {
        firstAtMs ??= performance.now();
        if (performance.now() - firstAtMs > ECHO_MS) process.exit(SIGNAL_EXIT_BASE + constants.signals[signal]);
        resolve();
      });
    }
  });
}
