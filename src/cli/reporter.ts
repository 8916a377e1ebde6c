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
const SECOND_MS = 1000;
/** A server or a watch may warn for ever. */
const KEPT_WARNINGS = 100;

/** Everything that is not a command's result: notices, and progress as a bar on a terminal or as lines in a log. */
export class Reporter {
  /** The first of them, for a result in JSON. */
  readonly warnings: string[] = [];
  private readonly isTerminal: boolean;
  private readonly loggedSteps = new Map<string, number>();
  private bar = "";
  private task: { readonly name: string; readonly text: string; readonly sinceMs: number } | undefined;
  /** Shown in place of the task that waits for it. */
  private downloading: string | undefined;
  private readonly waits = { count: 0, sinceMs: 0 };
  private ticker: NodeJS.Timeout | undefined;
  private loggedAtMs: number;

  constructor(
    private readonly screen: Screen = process.stderr,
    private readonly nowMs: () => number = Date.now,
  ) {
    this.loggedAtMs = nowMs();
    this.isTerminal = screen.isTTY === true && process.env.TERM !== "dumb";
  }

  notice(message: string): void {
    this.show("");
    this.screen.write(`${printable(message)}\n`);
  }

  warn(message: string): void {
    if (this.warnings.length < KEPT_WARNINGS) this.warnings.push(message);
    this.notice(`warning: ${message}`);
  }

  /** Shown on a terminal only. `share` runs from 0 to 1, and is undefined while the end is unknown. */
  progress(task: string, share?: number, detail = ""): void {
    if (!this.isTerminal) return;
    const sinceMs = this.task?.name === task ? this.task.sinceMs : this.nowMs();
    this.task = { name: task, text: barOf(task, share, detail), sinceMs };
    this.draw();
  }

  /** If the work takes over a second and no task is shown, a terminal shows that something goes on. */
  async during<Result>(work: Promise<Result>): Promise<Result> {
    if (!this.isTerminal) return work;
    if (this.waits.count++ === 0) this.waits.sinceMs = this.nowMs();
    this.draw();
    return work.finally(() => {
      this.waits.count--;
      this.draw();
    });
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
    if (this.isTerminal) {
      this.downloading = share < 1 ? barOf("Downloading the model", share, detail) : undefined;
      return this.draw();
    }
    const step = Math.floor(share / LOGGED_SHARE);
    if (this.loggedSteps.get(file) !== step) this.notice(`Downloading the model: ${detail}`);
    this.loggedSteps.set(file, step);
  }

  /** Ends the task, and takes its bar off the screen. */
  clear(): void {
    this.task = this.downloading = undefined;
    this.waits.sinceMs = this.nowMs();
    this.draw();
  }

  private draw(): void {
    const { task, waits } = this;
    const isBusy = task !== undefined || waits.count > 0;
    if (isBusy) this.ticker ??= setInterval(() => this.draw(), SECOND_MS / 4).unref();
    else this.ticker = void clearInterval(this.ticker);
    const seconds = isBusy ? Math.floor((this.nowMs() - (task ?? waits).sinceMs) / SECOND_MS) : 0;
    this.show(this.downloading ?? (seconds > 0 ? `${task?.text ?? "Working"} (${seconds} s)` : (task?.text ?? "")));
  }

  private show(text: string): void {
    // A line that wraps could not be erased.
    const bar = printable(text).slice(0, (this.screen.columns || DEFAULT_COLUMNS) - 1);
    if (bar !== this.bar) this.screen.write(ERASE_LINE + (this.bar = bar));
  }
}

function barOf(task: string, share: number | undefined, detail: string): string {
  const filled = Math.floor(Math.min(1, share ?? 0) * BAR_WIDTH);
  const gauge = share === undefined ? "" : `[${"#".repeat(filled).padEnd(BAR_WIDTH, "-")}]`;
  return [task, gauge, detail].filter(Boolean).join(" ");
}
