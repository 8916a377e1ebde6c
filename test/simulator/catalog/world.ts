import { hasCode } from "../../../src/base/errors.js";
import type { Cluster } from "../cluster.js";
import { pick } from "../draw.js";
import { CatalogHistory } from "../tables/history.js";

export const BUCKET = "shelf";
export const NAMES = ["a", "b", "c"];

export const nameOf = (name: string) => ({ bucket: BUCKET, namespace: ["db"], name });
export const tableOf = (name: string) => ({ bucket: BUCKET, table: `db.${name}` });

/** An append adds one row, known by its number, to each of its tables. A rename goes from the first to the second. */
export interface Intent {
  readonly kind: "create" | "drop" | "rename" | "replace" | "append";
  readonly names: readonly string[];
  readonly row?: number;
}

export interface Request extends Intent {
  /** It can apply only after the moment `from`, and by the moment `to` at which its caller heard for certain. */
  readonly from: number;
  to: number;
  outcome?: "acknowledged" | "refused";
  /** The moment at which it was seen to apply. */
  appliedAt?: number;
}

/** What the clients of a few tables know. */
export class World {
  readonly history: CatalogHistory;
  readonly requests: Request[] = [];
  /** Whether a table was sent to lie at or within another's location. */
  hasOverlaps = false;
  serial = 0;

  constructor(readonly cluster: Cluster) {
    this.history = new CatalogHistory(cluster);
  }

  someName() {
    return pick(this.cluster.random, NAMES);
  }

  tablesAt(moment: number) {
    return [...this.history.moments[moment].tables.values()].filter(({ name }) => name.bucket === BUCKET);
  }

  async send(intent: Intent, apply: () => Promise<unknown>) {
    const request: Request = { ...intent, from: this.history.now, to: Infinity };
    this.requests.push(request);
    try {
      await apply();
      Object.assign(request, { to: this.history.now, outcome: "acknowledged" });
    } catch (error) {
      if (!hasCode(error, "unknown_outcome")) Object.assign(request, { to: this.history.now, outcome: "refused" });
      throw error;
    }
  }
}
