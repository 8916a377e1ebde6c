import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { startServer } from "../api/server.js";
import { openEngine } from "../engine/open-engine.js";
import { startBackground } from "../engine/start-background.js";
import { admissionOptionsOf } from "./admission-flags.js";
import { engineOptionsOf } from "./engine-options.js";
import { printJson } from "./print-json.js";
import { Reporter } from "./reporter.js";
import type { ServeFlags } from "./serve-command.js";
import { stopSignal } from "./signals.js";

/** Where memory is plentiful, V8 lets each thread's heap reach four times its live size, and the process seldom shrinks again. */
const HEAP_GROWTH = "--heap-growing-percent=50";

export async function serve(flags: ServeFlags): Promise<void> {
  setFlagsFromString(HEAP_GROWTH);
  const reporter = new Reporter();
  const engine = await openEngine(engineOptionsOf(flags, reporter));
  const signalled = once(stopSignal(), "abort");
  let isStopping = false;
  try {
    const { host, port } = flags;
    const server = await startServer(engine, {
      host,
      port,
      admission: admissionOptionsOf(flags),
      onNotice: (message) => reporter.notice(message),
    });
    const consoleUrl = `${server.url}/console`;
    if (flags.json) printJson({ url: server.url, console: consoleUrl });
    else process.stdout.write(`Serac is listening on ${server.url}\n`);
    // Not on stdout, whose one line scripts read.
    reporter.notice(`The console is at ${consoleUrl}`);
    startBackground(engine, (message) => {
      if (!isStopping) reporter.warn(message);
    });
    await signalled;
    isStopping = true;
    reporter.notice("Finishing the requests under way; a second signal stops at once.");
    await server.close();
  } finally {
    await engine.close();
  }
}
