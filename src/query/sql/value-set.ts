// What a subquery gives, and how a field is compared with it.
import { formatDecimal } from "../../base/decimals.js";
import { parseInstant } from "../../base/instants.js";
import { digitsOf, type ScalarType } from "../../vectors/fields/column-types.js";
import type { Reading, Term } from "../../vectors/fields/readings.js";
import { type Condition, oneOf } from "../predicate.js";
import type { Constant } from "./syntax.js";
import { comparandOf, declaredReading, type Target } from "./typing.js";

/** The values of a table's column. */
export interface ValueSet {
  readonly type: ScalarType;
  /** Distinct and in order, under the type's own reading. */
  readonly terms: readonly Term[];
  readonly hasNull: boolean;
}

/** A set among the terms of a field. */
export interface Comparands {
  readonly reading: Reading;
  readonly condition: Condition & { readonly kind: "in" };
  /** Whether a comparison with one of the values is unknown. */
  readonly hasUnknown: boolean;
}

/** A set is cached, and is mostly compared with the same field again. */
const lastConversions = new WeakMap<ValueSet, { readonly to: string; readonly comparands: Comparands }>();

/** The types alone decide whether the two can be compared, so an empty table hides no fault. `what` names the set. */
export function comparandsOf(target: Target, set: ValueSet, what: string, at: number): Comparands {
  const own = declaredReading(set.type);
  const { declared } = target.info;
  const readsStringsAsTimes = own === "string" && (declared === "date" || declared === "timestamp");
  const sample = readsStringsAsTimes
    ? constantOf("timestamp", at)(0)
    : constantOf(set.type, at)(own === "string" ? "" : 0);
  const { reading } = comparandOf(target, sample, false, 0, what);
  if (reading === own && (own !== "decimal" || digitsOf(declared!)!.scale === digitsOf(set.type)!.scale))
    return { reading, condition: { kind: "in", terms: set.terms }, hasUnknown: set.hasNull };

  const to = `${reading} ${declared}`;
  const last = lastConversions.get(set);
  if (last?.to === to) return last.comparands;
  const toConstant = constantOf(set.type, at);
  const convert = (term: Term): Term | undefined => {
    if (readsStringsAsTimes) return parseInstant(String(term));
    const comparand = comparandOf(target, toConstant(term), false, 0);
    return comparand.isExact ? comparand.term : undefined;
  };
  const terms = set.terms.map(convert).filter((term) => term !== undefined);
  // A number that the field cannot hold differs from all its values, while a string that is no time is unknown.
  const hasUnknown = set.hasNull || (readsStringsAsTimes && terms.length < set.terms.length);
  const comparands = { reading, condition: oneOf(terms), hasUnknown };
  lastConversions.set(set, { to, comparands });
  return comparands;
}

function constantOf(type: ScalarType, at: number): (term: Term) => Constant {
  if (type === "string") return (term) => ({ kind: "string", at, text: String(term), isText: true });
  if (type === "boolean") return (term) => ({ kind: "boolean", at, value: term === 1 });
  if (type === "date" || type === "timestamp") return (term) => ({ kind: type, at, micros: () => BigInt(term) });
  const scale = digitsOf(type)?.scale;
  if (scale !== undefined) return (term) => ({ kind: "number", at, text: formatDecimal(BigInt(term), scale) });
  // A large double prints with zeros in place of its last digits.
  return (term) => ({ kind: "number", at, text: String(Number.isInteger(term) ? BigInt(term) : term) });
}
