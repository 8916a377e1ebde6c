import { SeracError } from "../../base/errors.js";
import { loggedMessageOf } from "../../base/logged-error.js";
import type { LogLevel } from "./log-settings.js";
import type { Log } from "./log.js";
import type { RequestRecord, Summary } from "./request-record.js";

const SLOW_MS = 1000;
/** A server that is refusing a flood must not spend its time on saying so. */
const LINES_PER_SECOND = 100;

/** Decides which requests get a line. At the level "debug", all do. */
export class RequestLog {
  private second = 0;
  private linesInSecond = 0;
  private skipped = 0;

  constructor(private readonly log: Log) {}

  add(summary: Summary, record: () => RequestRecord, error?: unknown): void {
    const level = levelOf(summary);
    if (!this.log.takes(level) || !(this.log.takes("debug") || this.hasRoom())) return;
    const { status, operation, protocol } = summary;
    // A message about a wrong request quotes it. One about the server's own trouble does not.
    const reason = status === 503 && error instanceof SeracError ? loggedMessageOf(error) : undefined;
    // A thousand keys are for the audit log alone.
    const brief = { ...record(), items: undefined, refusedItems: undefined };
    const fields = { ...brief, reason, skippedLines: this.skipped || undefined };
    this.skipped = 0;
    this.log.write(level, "request", `${protocol} ${operation} ${status}`, fields);
  }

  private hasRoom(): boolean {
    const second = Math.floor(performance.now() / 1000);
    if (second !== this.second) [this.second, this.linesInSecond] = [second, 0];
    if (++this.linesInSecond > LINES_PER_SECOND) this.skipped++;
    return this.linesInSecond <= LINES_PER_SECOND;
  }
}

function levelOf({ operation, status, outcome, durationMs }: Summary): LogLevel {
  // Its changes have lines of their own.
  if (operation === "readyz") return "debug";
  if (status === 500 || status === 503) return "warn";
  return outcome === "refused" || durationMs >= SLOW_MS ? "info" : "debug";
}
