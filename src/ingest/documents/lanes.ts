import { KIB } from "../../base/bytes.js";
import type { Clock } from "../../base/clock.js";

/** Text of this size takes a fraction of a second. */
const SMALL_DOCUMENT_BYTES = 128 * KIB;
/** A small file can still be slow, if it is compressed. After this long it counts as a large one. */
const SLOW_MS = 2_000;
/** How often the document that has waited longest lets a smaller one pass. */
const MAX_OVERTAKES = 64;

interface Entrant {
  readonly size: number;
  readonly start: () => void;
  heavy: boolean;
}

/** Decides which documents run: the smallest first, and large ones in all lanes but one. */
export class Lanes {
  /** In order of arrival. */
  private readonly waiting: Entrant[] = [];
  private readonly running = new Set<Entrant>();
  private overtakes = 0;

  constructor(
    private readonly count: number,
    private readonly clock: Clock,
  ) {}

  async run<Result>(size: number, work: () => Promise<Result>): Promise<Result> {
    const entrant = await new Promise<Entrant>((resolve) => {
      const arrived: Entrant = { size, heavy: size > SMALL_DOCUMENT_BYTES, start: () => resolve(arrived) };
      this.waiting.push(arrived);
      this.admit();
    });
    const cancelTimer = this.clock.schedule(SLOW_MS, () => (entrant.heavy = true));
    try {
      return await work();
    } finally {
      cancelTimer();
      this.running.delete(entrant);
      this.admit();
    }
  }

  private admit(): void {
    while (this.running.size < this.count) {
      const position = this.next();
      if (position === undefined) return;
      const entrant = this.waiting.splice(position, 1)[0]!;
      this.overtakes = position === 0 ? 0 : this.overtakes + 1;
      this.running.add(entrant);
      entrant.start();
    }
  }

  private next(): number | undefined {
    const heavyFits = [...this.running].filter(({ heavy }) => heavy).length < Math.max(1, this.count - 1);
    let best: number | undefined;
    for (const [position, { size, heavy }] of this.waiting.entries()) {
      if (heavy && !heavyFits) continue;
      if (position === 0 && this.overtakes >= MAX_OVERTAKES) return 0;
      if (best === undefined || size < this.waiting[best]!.size) best = position;
    }
    return best;
  }
}
