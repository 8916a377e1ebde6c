import type { Writable } from "node:stream";
import { MIB } from "../../base/bytes.js";
import { LOG_LEVELS, type LogFormat, type LogLevel } from "./log-settings.js";
import { safeLine } from "./safe-line.js";

export type Fields = Readonly<Record<string, string | number | boolean | undefined>>;

/** Lines wait this long for others, so that a busy server makes few system calls. */
const BATCH_MS = 10;
/** With a reader this far behind, lines are dropped. */
const MAX_WAITING_CHARACTERS = MIB;
const PLAIN_VALUE = /^[\w.:/+-]+$/;

/** The server's log: a line for each event, in JSON or for people. It never waits for its reader, and never throws. */
export class Log {
  droppedLines = 0;
  private reportedDrops = 0;
  private batch = "";
  private timer: NodeJS.Timeout | undefined;
  private readonly threshold: number;

  constructor(
    private readonly stream: Writable,
    level: LogLevel,
    private readonly format: LogFormat,
  ) {
    this.threshold = LOG_LEVELS.indexOf(level);
    // Without a listener, a closed pipe or a full disk would end the process.
    stream.on("error", () => {});
  }

  takes(level: LogLevel): boolean {
    return LOG_LEVELS.indexOf(level) >= this.threshold;
  }

  /** `event` names the kind of line, for programs. */
  write(level: LogLevel, event: string, message: string, fields: Fields = {}): void {
    if (!this.takes(level)) return;
    if (this.stream.writableLength + this.batch.length > MAX_WAITING_CHARACTERS) return void this.droppedLines++;
    const count = this.droppedLines - this.reportedDrops;
    this.reportedDrops = this.droppedLines;
    if (count > 0) this.batch += this.lineOf("warn", "log", "Lines were dropped: the reader fell behind", { count });
    this.batch += this.lineOf(level, event, message, fields);
    this.timer ??= setTimeout(() => this.flush(), BATCH_MS);
  }

  /** Hands the stream what has gathered. */
  flush(): void {
    const { batch } = this;
    this.batch = "";
    this.timer = void clearTimeout(this.timer);
    if (batch === "") return;
    this.stream.write(batch, (error) => {
      if (error) this.reportedDrops = this.droppedLines += batch.split("\n").length - 1;
    });
  }

  private lineOf(level: LogLevel, event: string, message: string, fields: Fields): string {
    const time = new Date().toISOString();
    if (this.format === "json") return safeLine(JSON.stringify({ time, level, event, message, ...fields }));
    const pairs = Object.entries(fields).flatMap(([name, value]) =>
      value === undefined ? [] : ` ${name}=${PLAIN_VALUE.test(String(value)) ? value : JSON.stringify(value)}`,
    );
    // A stack's frames get lines of their own. They are indented, so none can pass for an event.
    const [first, ...frames] = message.split(/\n(?= {4}at )/);
    const lines = [`${time} ${level.toUpperCase().padEnd(5)} ${first}${pairs.join("")}`, ...frames];
    return lines.map(safeLine).join("");
  }
}
