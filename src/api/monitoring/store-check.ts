import { stat } from "node:fs/promises";
import { dirname } from "node:path";
import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Store } from "../../storage/store.js";

/** Nothing writes it. A GET of it costs least, and unlike a HEAD tells a missing bucket from a missing key. */
const ABSENT_KEY = "ready";
const TIMEOUT_MS = 2000;
/** Anyone may ask, so an answer stands for this long. */
const FRESH_MS = 1000;
/** Requests that the store has left unanswered. */
const MAX_UNDER_WAY = 16;

/** Whether the store can be reached. It asks only when it is asked. */
export class StoreCheck {
  /** As the last check found it. */
  problem: string | undefined;
  private current: Promise<void> | undefined;
  private checkedAtMs = -Infinity;
  private underWay = 0;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly onChange: (problem: string | undefined) => void,
  ) {}

  async isReachable(): Promise<boolean> {
    const isFresh = Math.abs(this.clock.now() - this.checkedAtMs) < FRESH_MS;
    if (!isFresh && this.underWay < MAX_UNDER_WAY) await (this.current ??= this.check());
    return this.problem === undefined;
  }

  private async check(): Promise<void> {
    const problem = await new Promise<string | undefined>((resolve) => {
      const cancel = this.clock.schedule(TIMEOUT_MS, () => resolve(`no answer within ${TIMEOUT_MS / 1000} seconds`));
      this.ask()
        .then(() => resolve(undefined))
        .catch((error: unknown) => resolve(messageOf(error)))
        .finally(cancel);
    });
    const isNews = (problem === undefined) !== (this.problem === undefined);
    [this.problem, this.checkedAtMs, this.current] = [problem, this.clock.now(), undefined];
    if (isNews) this.onChange(problem);
  }

  private async ask(): Promise<void> {
    const { store } = this;
    this.underWay++;
    try {
      // A folder that is gone reads as an empty store.
      await (store.localPath ? stat(dirname(store.localPath(ABSENT_KEY))) : store.get(ABSENT_KEY));
    } finally {
      this.underWay--;
    }
  }
}
