import { KIB, MIB } from "../../base/bytes.js";
import type { Clock } from "../../base/clock.js";
import { invariant, quote, SeracError } from "../../base/errors.js";
import { type Ending, Subprocess } from "../../base/subprocess.js";
import type { Chunk, Extraction, ExtractRequest } from "./document.js";
import { type ExtractionLimits, type Order, OVER_MEMORY_NOTICE, type Report, type WatchdogOrders } from "./protocol.js";

const BYTES_PER_ORDER = 256 * KIB;
/** For a read to yield its next bytes, and for a process to start. Neither delay is the document's fault. */
const STALL_MS = 5 * 60_000;
/** A process seldom gives memory back, and what it holds would count against the next document. */
const RETIRING_BYTES = 384 * MIB;
/** V8 collects garbage in earnest only near its own limit, so that must come first. */
const HEAP_SHARE = 0.75;
const MIN_HEAP_MIB = 64;
const OUT_OF_MEMORY = new RegExp(`${OVER_MEMORY_NOTICE}|JavaScript heap out of memory`);
/** What Node itself may need in order to start. Parsers of untrusted files get no credentials. */
const INHERITED_VARIABLES = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "NODE_ICU_DATA", "SystemRoot"];

interface Running {
  readonly name: string;
  readonly chunks: Chunk[];
  readonly resolve: (extraction: Extraction) => void;
  readonly reject: (error: unknown) => void;
  started: boolean;
  cancelTimer?: () => void;
}

/** The parent's end of one extraction process. It keeps the parent alive only while it has a document. */
export class ExtractionProcess {
  private readonly child: Subprocess<Order, Report>;
  private running: Running | undefined;
  private outOfMemory = false;
  private spent = false;

  constructor(
    private readonly limits: ExtractionLimits,
    private readonly clock: Clock,
  ) {
    const orders: WatchdogOrders = { parentPid: process.pid, residentBytes: limits.residentBytes };
    const heapMib = Math.max(MIN_HEAP_MIB, Math.floor((limits.residentBytes * HEAP_SHARE) / MIB));
    this.child = new Subprocess({
      entry: "#extraction-main",
      env: {
        ...Object.fromEntries(INHERITED_VARIABLES.map((name) => [name, process.env[name]])),
        SERAC_WATCHDOG: JSON.stringify(orders),
      },
      nodeFlags: [`--max-old-space-size=${heapMib}`],
      onMessage: (report) => this.onReport(report),
      onStderr: (text) => (this.outOfMemory ||= OUT_OF_MEMORY.test(text)),
      onEnd: (ending) => this.onEnd(ending),
    });
  }

  /** False once it has died, or should be stopped. */
  get usable(): boolean {
    return !this.spent;
  }

  extract(request: ExtractRequest): Promise<Extraction> {
    invariant(this.usable && !this.running, "an extraction process has one document at a time");
    this.child.holdParent(true);
    return new Promise((resolve, reject) => {
      const running: Running = { name: request.name, chunks: [], resolve, reject, started: false };
      this.running = running;
      this.feed(request, running).catch((error: unknown) => {
        if (this.running !== running) return;
        this.spent ||= request.size > BYTES_PER_ORDER;
        this.finish()?.reject(error);
      });
    });
  }

  stop(): Promise<void> {
    this.interrupt("the extractor was closed");
    return this.child.stop();
  }

  private async feed(request: ExtractRequest, running: Running): Promise<void> {
    // Field by field, since a request may carry more, and a function cannot be sent.
    const { name, contentType, contentEncoding, size, tokenizer, chunkSize, chunkOverlap } = request;
    const job = { name, contentType, contentEncoding, size, tokenizer, chunkSize, chunkOverlap };
    const send = async (order: Order): Promise<void> => {
      if (this.running !== running) return;
      this.setTimer(running, STALL_MS, () => this.interrupt(`nothing moved for ${STALL_MS / 1000} seconds`));
      await this.child.send(order);
    };
    await send({ kind: "begin", job: { ...job, maxChunks: this.limits.chunks } });
    if (this.running !== running) return;
    let received = 0;
    for await (const bytes of request.read()) {
      received += bytes.length;
      if (received > size) break;
      for (let start = 0; start < bytes.length; start += BYTES_PER_ORDER) {
        await send({ kind: "bytes", bytes: bytes.subarray(start, start + BYTES_PER_ORDER) });
      }
      if (this.running !== running) return;
    }
    if (received !== size) {
      throw unavailable(
        name,
        `it should have ${size} bytes, and reading it gave ${received > size ? "more" : received}`,
      );
    }
    await send({ kind: "end" });
  }

  private onReport(report: Report): void {
    const { running, limits } = this;
    if (!running) return;
    switch (report.kind) {
      case "started":
        running.started = true;
        return this.setTimer(running, limits.extractionMs, () =>
          this.fail(`out of time: reading it took longer than the limit of ${limits.extractionMs / 1000} seconds`),
        );
      case "chunks":
        return void running.chunks.push(...report.chunks);
      case "error":
        this.spent = true;
        return this.finish()?.reject(new SeracError(report.code, report.message));
      case "done": {
        const { outcome, residentBytes } = report;
        this.spent ||= residentBytes > Math.min(RETIRING_BYTES, limits.residentBytes / 2);
        return this.finish()?.resolve(outcome.state === "extracted" ? { ...outcome, chunks: running.chunks } : outcome);
      }
    }
  }

  private onEnd({ how, lastWords }: Ending): void {
    if (this.outOfMemory) {
      const limitMib = Math.round(this.limits.residentBytes / MIB);
      return this.fail(`out of memory: reading it needs more than the limit of ${limitMib} MiB allows`);
    }
    // Once a parser has run, standard error may quote the document.
    this.interrupt(`its process ${how}${lastWords && !this.running?.started ? ` (${lastWords})` : ""}`);
  }

  /** The document is at fault. */
  private fail(reason: string): void {
    this.spent = true;
    this.finish()?.resolve({ state: "failed", reason });
  }

  /** Something else is. */
  private interrupt(cause: string): void {
    this.spent = true;
    const running = this.finish();
    running?.reject(unavailable(running.name, cause));
  }

  private finish(): Running | undefined {
    const { running } = this;
    this.running = undefined;
    running?.cancelTimer?.();
    this.child.holdParent(false);
    return running;
  }

  private setTimer(running: Running, ms: number, action: () => void): void {
    running.cancelTimer?.();
    running.cancelTimer = this.clock.schedule(ms, action);
  }
}

export function unavailable(name: string, cause: string): SeracError {
  return new SeracError("unavailable", `cannot extract ${quote(name)}: ${cause}; try again`);
}
