import { formatDecimal } from "../base/decimals.js";
import { formatDate, formatInstant, MS_PER_DAY } from "../base/instants.js";
import type { Json } from "../base/json.js";
import type { PartitionValue } from "../tables/partition.js";
import { type ColumnType, digitsOf } from "../vectors/fields/column-types.js";
import { partitionOfValue } from "../vectors/fields/partitioning.js";
import { compareTerms, type Reading, type Term } from "../vectors/fields/readings.js";
import type { RowStats } from "../vectors/fields/row-stats.js";
import { declaredTypes, type IndexSchema } from "../vectors/fields/schema.js";
import { LIMITS } from "../vectors/limits.js";
import { type Condition, isAbove, isBelow, type Predicate, type Test } from "./predicate.js";
import { bisect } from "../base/bisect.js";

/** How many of some rows pass: surely none, perhaps some, or surely all. */
export type Verdict = "none" | "some" | "all";

const OPPOSITE = { none: "all", some: "some", all: "none" } as const;

/** Judges one predicate on sets of rows, by their statistics and their partition alone. */
export class Pruner {
  private readonly predicate: Predicate;
  private readonly schema: IndexSchema | undefined;
  /** For an equality and each partition field, the partition values that its terms fall in. */
  private readonly partitions = new Map<Test, (ReadonlySet<PartitionValue | undefined> | undefined)[]>();

  constructor(predicate: Predicate, schema: IndexSchema | undefined) {
    this.predicate = predicate;
    this.schema = schema;
  }

  judge(stats: RowStats, partition?: readonly PartitionValue[], predicate = this.predicate): Verdict {
    if (predicate.kind === "not") return OPPOSITE[this.judge(stats, partition, predicate.operand)];
    if (predicate.kind === "test") {
      const verdict = this.isMeasured(predicate) ? judgeBounds(predicate, stats) : "some";
      return verdict === "some" && partition && !this.mayLieIn(predicate, partition) ? "none" : verdict;
    }
    const decisive = predicate.kind === "and" ? "none" : "all";
    let result: Verdict = OPPOSITE[decisive];
    for (const operand of predicate.operands) {
      const verdict = this.judge(stats, partition, operand);
      if (verdict === decisive) return verdict;
      if (verdict === "some") result = verdict;
    }
    return result;
  }

  /** Statistics have these two readings only for the fields that the schema declares. */
  private isMeasured({ field, reading }: Test): boolean {
    return (reading !== "double" && reading !== "decimal") || declaredTypes(this.schema).has(field!);
  }

  /** Ranges need no such test: the bounds of a file lie within its partition. */
  private mayLieIn(test: Test, partition: readonly PartitionValue[]): boolean {
    const { schema } = this;
    const { condition, field, reading } = test;
    if (condition.kind !== "in" || !schema) return true;
    // So many terms fall in nearly every partition, and placing them would stall the event loop.
    if (condition.terms.length > LIMITS.filterValues) return true;
    let allowed = this.partitions.get(test);
    if (!allowed) {
      allowed = schema.partitionBy.map(({ column }, at) => {
        const toValue = column === field ? inverseOf(reading, declaredTypes(schema).get(column)!) : undefined;
        return toValue && new Set(condition.terms.map((term) => partitionOfValue(schema, at, toValue(term))));
      });
      this.partitions.set(test, allowed);
    }
    // A term that the column cannot hold as it is spelt rules nothing out.
    return allowed.every((values, at) => !values || values.has(undefined) || values.has(partition[at]));
  }
}

/** Gives the one value of a column that has a term, for the readings where there is only one. */
function inverseOf(reading: Reading, type: ColumnType): ((term: Term) => Json) | undefined {
  if (type === "string" ? reading === "string" : type === "long" && reading === "number") return (term) => term;
  if (reading === "decimal") return (term) => formatDecimal(BigInt(term), digitsOf(type)!.scale);
  if (reading !== "instant" || (type !== "date" && type !== "timestamp")) return undefined;
  return (term) => {
    // Arithmetic can make an instant that no calendar has.
    if (!(Math.abs(Number(term)) < 1e18)) return null;
    return type === "date" ? formatDate(Math.round(Number(term) / 1000 / MS_PER_DAY)) : formatInstant(BigInt(term));
  };
}

function judgeBounds({ field, reading, scope, condition }: Test, stats: RowStats): Verdict {
  const measured = stats.find(([name]) => name === field)?.[1];
  if (!measured) return "some";
  const bounds = measured[reading];
  if (!bounds) return "none";
  const [low, high, isFull] = bounds;
  if ((low !== null && isAbove(low, condition)) || (high !== null && isBelow(high, condition))) return "none";
  if (condition.kind === "in" && low !== null && high !== null) {
    const { terms } = condition;
    const first = terms[bisect(terms.length, (i) => compareTerms(terms[i]!, low) < 0)]!;
    if (compareTerms(first, high) > 0) return "none";
  }
  return isFull && scope !== "element" && covers(condition, low, high) ? "all" : "some";
}

/** For bounds that the condition is known to reach into. */
function covers(condition: Condition, low: Term | null, high: Term | null): boolean {
  if (condition.kind === "pattern") return false;
  if (condition.kind === "in") return low !== null && low === high;
  return (
    (low === null ? !condition.low : !isBelow(low, condition)) &&
    (high === null ? !condition.high : !isAbove(high, condition))
  );
}
