import { MIB } from "../../base/bytes.js";
import { type Clock, systemClock } from "../../base/clock.js";
import { invariant } from "../../base/errors.js";
import type { Extraction, ExtractRequest } from "./document.js";
import { ExtractionProcess, unavailable } from "./extraction-process.js";
import { Lanes } from "./lanes.js";
import { DOCUMENT_LIMITS } from "./limits.js";
import type { ExtractionLimits } from "./protocol.js";
import { isSurelyUnreadable } from "./readers/formats.js";

export interface ExtractorOptions {
  /** At most this many documents are read at once. */
  readonly processes?: number;
  readonly limits?: Partial<ExtractionLimits>;
  readonly clock?: Clock;
}

const DEFAULT_PROCESSES = 3;
const IDLE_MS = 5 * 60_000;

/** Turns documents into chunks, in child processes that start when they are needed. */
export class Extractor {
  private readonly limits: ExtractionLimits;
  private readonly clock: Clock;
  private readonly lanes: Lanes;
  private readonly processes = new Set<ExtractionProcess>();
  /** The last to finish is the first to be used again, so that spare ones expire. */
  private idle: { readonly child: ExtractionProcess; readonly cancelExpiry: () => void }[] = [];
  private closed = false;

  constructor({ processes = DEFAULT_PROCESSES, limits, clock = systemClock }: ExtractorOptions = {}) {
    invariant(processes >= 1, "an extractor has a process");
    this.limits = { ...DOCUMENT_LIMITS, ...limits };
    this.clock = clock;
    this.lanes = new Lanes(processes, clock);
  }

  /** What is wrong with the document is in the result. A rejection is no fault of the document, so try again. */
  async extract(request: ExtractRequest): Promise<Extraction> {
    this.checkOpen(request);
    const reason = this.reasonToSkip(request);
    if (reason !== undefined) return { state: "skipped", reason };
    return this.lanes.run(request.size, async () => {
      this.checkOpen(request);
      const child = this.take();
      try {
        return await child.extract(request);
      } finally {
        await this.release(child);
      }
    });
  }

  /** Ends the processes. Documents that are waiting or being read are rejected. */
  async close(): Promise<void> {
    this.closed = true;
    for (const { cancelExpiry } of this.idle) cancelExpiry();
    await Promise.all([...this.processes].map((child) => this.retire(child)));
  }

  private checkOpen({ name }: ExtractRequest): void {
    if (this.closed) throw unavailable(name, "the extractor was closed");
  }

  private reasonToSkip(request: ExtractRequest): string | undefined {
    const { bytes } = this.limits;
    if (request.size === 0) return "empty: it has no bytes";
    const unreadable = isSurelyUnreadable(request);
    if (unreadable !== undefined || request.size <= bytes) return unreadable;
    const limit = bytes % MIB === 0 ? `${bytes / MIB} MiB` : bytes;
    return `too large: its ${request.size} bytes are over the limit of ${limit}; split it`;
  }

  private take(): ExtractionProcess {
    for (let spare = this.idle.pop(); spare; spare = this.idle.pop()) {
      spare.cancelExpiry();
      if (spare.child.usable) return spare.child;
      void this.retire(spare.child);
    }
    const child = new ExtractionProcess(this.limits, this.clock);
    this.processes.add(child);
    return child;
  }

  /** A spent process is gone, and its memory free, before its lane takes another document. */
  private async release(child: ExtractionProcess): Promise<void> {
    if (!child.usable) return this.retire(child);
    this.idle.push({ child, cancelExpiry: this.clock.schedule(IDLE_MS, () => void this.retire(child)) });
  }

  private async retire(child: ExtractionProcess): Promise<void> {
    this.idle = this.idle.filter((spare) => spare.child !== child);
    await child.stop();
    this.processes.delete(child);
  }
}
