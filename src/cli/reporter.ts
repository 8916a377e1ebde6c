import type { DownloadProgress } from "../models/models.js";
import { printable } from "./terminal-text.js";

export interface Screen {
  write(text: string): unknown;
  readonly isTTY?: boolean;
  readonly columns?: number;
}

const BAR_WIDTH = 20;
const DEFAULT_COLUMNS = 80;
const ERASE_LINE = "\r\x1b[K";
/** A log gets a line for each such share of a task. */
const LOGGED_SHARE = 0.25;
const LOG_INTERVAL_MS = 30_000;
const MB = 1_000_000;

/** Everything that is not a command's result: notices, and progress as a bar on a terminal or as lines in a log. */
export class Reporter {
  private readonly isTerminal: boolean;
  private readonly loggedSteps = new Map<string, number>();
  private bar = "";
  private loggedAtMs: number;

  constructor(
    private readonly screen: Screen = process.stderr,
    private readonly nowMs: () => number = Date.now,
  ) {
    this.loggedAtMs = nowMs();
    this.isTerminal = screen.isTTY === true && process.env.TERM !== "dumb";
  }

  notice(message: string): void {
    this.clear();
    this.screen.write(`${printable(message)}\n`);
  }

  warn(message: string): void {
    this.notice(`warning: ${message}`);
  }

  /** Shown on a terminal only. `share` runs from 0 to 1, and is undefined while the end is unknown. */
  progress(task: string, share?: number, detail = ""): void {
    if (!this.isTerminal) return;
    const filled = Math.floor(Math.min(1, share ?? 0) * BAR_WIDTH);
    const gauge = share === undefined ? "" : `[${"#".repeat(filled).padEnd(BAR_WIDTH, "-")}]`;
    // A line that wraps could not be erased.
    const width = (this.screen.columns || DEFAULT_COLUMNS) - 1;
    const bar = printable([task, gauge, detail].filter(Boolean).join(" ")).slice(0, width);
    if (bar !== this.bar) this.screen.write(ERASE_LINE + (this.bar = bar));
  }

  /** Progress that may take hours, so that a log gets a line of it too, now and then. */
  advance(task: string, share: number | undefined, detail: string): void {
    if (this.isTerminal) return this.progress(task, share, detail);
    if (this.nowMs() - this.loggedAtMs < LOG_INTERVAL_MS) return;
    this.loggedAtMs = this.nowMs();
    this.notice(`${task}: ${detail}`);
  }

  download({ file, loadedBytes, totalBytes = loadedBytes }: DownloadProgress): void {
    // The tokenizer's files are done before anyone could read about them.
    if (totalBytes < MB) return;
    const share = loadedBytes / totalBytes;
    const detail = `${Math.round(loadedBytes / MB)} of ${Math.round(totalBytes / MB)} MB`;
    if (this.isTerminal) return share < 1 ? this.progress("Downloading the model", share, detail) : this.clear();
    const step = Math.floor(share / LOGGED_SHARE);
    if (this.loggedSteps.get(file) !== step) this.notice(`Downloading the model: ${detail}`);
    this.loggedSteps.set(file, step);
  }

  /** Takes the bar off the screen. */
  clear(): void {
    if (this.bar !== "") this.screen.write(ERASE_LINE);
    this.bar = "";
  }
}
