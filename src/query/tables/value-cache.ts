import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { Overdue } from "../../base/deadline.js";
import type { PinnedTable } from "../../tables/pinned-table.js";
import { describeType } from "../../tables/schema.js";
import type { Term } from "../../vectors/fields/readings.js";
import { LIMITS } from "../../vectors/limits.js";
import type { Limit, Predicate } from "../predicate.js";
import { type CollectedValues, collectValues, MAX_VALUE_BYTES, type ValueQuery } from "./collect-values.js";
import { fieldsByName } from "./table-fields.js";

const MAX_ENTRIES = 1024;
/** Each may come to hold as much as the whole cache. */
const PARALLEL_SCANS = 8;

/** Keeps what subqueries gave. A snapshot never changes, so no entry goes stale. */
export class ValueCache {
  private readonly done = new LRUCache<string, CollectedValues>({
    max: MAX_ENTRIES,
    maxSize: MAX_VALUE_BYTES,
    sizeCalculation: ({ bytes }) => Math.max(bytes, 1),
  });
  private readonly scans = pLimit(PARALLEL_SCANS);
  private readonly running = new Map<string, Promise<CollectedValues>>();
  /** A long list of terms is another subquery's answer, which is known by its identity. */
  private readonly serials = new WeakMap<readonly Term[], number>();
  private lastSerial = 0;

  /** `name` tells apart the copies of a table, which share its id. */
  async get(name: string, table: PinnedTable, query: ValueQuery): Promise<CollectedValues & { isCached: boolean }> {
    const key = this.keyOf(name, table, query);
    for (let known; (known = this.done.get(key) ?? this.running.get(key));) {
      try {
        return { ...(await known), isCached: true };
      } catch (error) {
        // The query that began the scan has run out of time. This one may not have.
        if (!(error instanceof Overdue)) throw error;
      }
    }
    const collecting = this.scans(() => collectValues(table, query));
    this.running.set(key, collecting);
    try {
      const collected = await collecting;
      this.done.set(key, collected);
      return { ...collected, isCached: false };
    } finally {
      this.running.delete(key);
    }
  }

  /** Of the bound predicate, in which parameters and `now()` are values, and of ids, since columns can swap names. */
  private keyOf(name: string, table: PinnedTable, { field, asText, predicate }: ValueQuery): string {
    const fields = fieldsByName(table.fields);
    const spellLimit = (limit: Limit | undefined): unknown => limit && [String(limit.term), limit.inclusive];
    const spell = (node: Predicate): unknown => {
      if (node.kind === "not") return [node.kind, spell(node.operand)];
      if (node.kind !== "test") return [node.kind, node.operands.map(spell)];
      const { id, type } = fields.get(node.field!)!;
      const { reading, scope, condition } = node;
      const head = [id, describeType(type), reading, scope, condition.kind];
      if (condition.kind === "range") return [head, spellLimit(condition.low), spellLimit(condition.high)];
      return [head, condition.kind === "in" ? this.spellTerms(condition.terms) : [condition.prefix, condition.source]];
    };
    const selected = [field.id, describeType(field.type), asText];
    return hash("sha256", JSON.stringify([name, table.tableId, table.snapshotId, selected, spell(predicate)]));
  }

  private spellTerms(terms: readonly Term[]): string[] | number {
    if (terms.length <= LIMITS.filterValues) return terms.map(String);
    if (!this.serials.has(terms)) this.serials.set(terms, ++this.lastSerial);
    return this.serials.get(terms)!;
  }
}
