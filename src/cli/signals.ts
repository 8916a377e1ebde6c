import { constants } from "node:os";

/** npm passes on the Ctrl-C that its child also got from the terminal, so one key press can arrive twice. */
const ECHO_MS = 1000;
const SIGNAL_EXIT_BASE = 128;

/** Aborts on SIGINT, SIGTERM or one of `others`. A later signal ends the process, which loses nothing that was acknowledged. */
export function stopSignal(...others: NodeJS.Signals[]): AbortSignal {
  const stop = new AbortController();
  let firstAtMs: number | undefined;
  for (const signal of ["SIGINT", "SIGTERM", ...others] as const) {
    process.on(signal, () => {
      firstAtMs ??= performance.now();
      if (performance.now() - firstAtMs > ECHO_MS) process.exit(SIGNAL_EXIT_BASE + constants.signals[signal]);
      stop.abort();
    });
  }
  return stop.signal;
}
