import { LRUCache } from "lru-cache";
import { MIB } from "../../base/bytes.js";
import { after, type MaybePromise } from "../../base/maybe-promise.js";
import type { RowSet } from "../../vectors/segment/live-rows.js";

const BUDGET_BYTES = 32 * MIB;
/** Its key, and the objects around a bitmap. */
const ENTRY_BYTES = 512;

/** What restricted readers have worked out, so that a warm one evaluates no restriction. Nothing in it goes stale. */
export class Findings {
  private readonly found = new LRUCache<string, RowSet | true>({ maxSize: BUDGET_BYTES });
  private readonly serials = new WeakMap<object, number>();
  private lastSerial = 0;

  /** The answer to a question about a segment or a set of rows, neither of which ever changes. */
  rows(subject: object, question: string, find: () => MaybePromise<RowSet>): MaybePromise<RowSet> {
    let serial = this.serials.get(subject);
    if (serial === undefined) this.serials.set(subject, (serial = ++this.lastSerial));
    const key = `${serial} ${question}`;
    const known = this.found.get(key);
    if (typeof known === "object") return known;
    return after(find(), (rows) => {
      this.found.set(key, rows, { size: ENTRY_BYTES + rows.bitmap.byteLength });
      return rows;
    });
  }

  /** For a question of the form "has there ever been", of which only a yes lasts. */
  ever(question: string, find: () => Promise<boolean>): MaybePromise<boolean> {
    if (this.found.get(question) === true) return true;
    return find().then((isSo) => {
      if (isSo) this.found.set(question, true, { size: ENTRY_BYTES + 2 * question.length });
      return isSo;
    });
  }
}
