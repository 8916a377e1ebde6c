// The log and the audit log of a server, tied to the life of its process.
import { AuditLog } from "../api/monitoring/audit-log.js";
import { Log } from "../api/monitoring/log.js";
import { loggedErrorOf } from "../base/logged-error.js";
import { EXIT } from "./failure.js";
import { Reporter } from "./reporter.js";
import type { ServeFlags } from "./serve-command.js";

/** A reader that has stalled must not keep a stopped server alive. */
const LAST_LINES_MS = 2000;

export function openLog({ logLevel, logFormat = process.stderr.isTTY ? "text" : "json" }: ServeFlags): Log {
  const log = new Log(process.stderr, logLevel, logFormat);
  process.on("exit", () => log.flush());
  // Node would print the error with all its properties, which may hold a request.
  process.on("uncaughtException", (error) => {
    log.write("error", "crash", `The server cannot go on: ${loggedErrorOf(error)}`);
    process.exit(EXIT.failed);
  });
  return log;
}

/** A log has no progress bar, so a download gets a line now and then. */
export function reporterOn(log: Log): Pick<Reporter, "download" | "notice"> {
  const downloads = new Reporter({ write: (line) => log.write("info", "download", line.trimEnd()) });
  return { download: (progress) => downloads.download(progress), notice: (text) => log.write("warn", "notice", text) };
}

export function closeLog(log: Log): void {
  log.flush();
  if (process.stderr.writableLength > 0) setTimeout(() => process.exit(), LAST_LINES_MS).unref();
}

export async function openAuditLog(path: string, log: Log): Promise<AuditLog> {
  const audit = await AuditLog.open(path);
  audit.onChange = (failure) =>
    failure === undefined
      ? log.write("info", "audit", "The audit log can be written again")
      : log.write("error", "audit", `The audit log cannot be written, so requests are refused: ${failure}`);
  process.on("SIGHUP", () => audit.reopen());
  process.on("exit", () => audit.flushNow());
  return audit;
}
