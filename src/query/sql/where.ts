import { LRUCache } from "lru-cache";
import type { JsonObject } from "../../base/json.js";
import { LIMITS } from "../../vectors/limits.js";
import type { FieldScope } from "../field-resolver.js";
import { ALWAYS, type Predicate } from "../predicate.js";
import { type Answers, bindClause } from "./binder.js";
import { locate, locatingFaults, refuse } from "./fault.js";
import { parseCondition } from "./parser.js";
import type { Clause, Subquery } from "./syntax.js";

const NO_ANSWERS: Answers = new Map();

const MAX_REMEMBERED = 256;
const MAX_REMEMBERED_LENGTH = 1024;
/** The conditions that were used last. Parsing takes their parameters in, so those are part of the id. */
const remembered = new LRUCache<string, Where>({ max: MAX_REMEMBERED });

/** A parsed SQL condition. See docs/where.md. */
export class Where {
  /** The outermost ones. Each must be answered before the condition is bound. */
  readonly subqueries: readonly Subquery[];
  private readonly clause: Clause;

  /** Finds the faults of syntax and parameters. */
  constructor(
    private readonly text: string,
    params: JsonObject,
  ) {
    [this.clause, this.subqueries] = locatingFaults(text, () => {
      if (text.length > LIMITS.whereLength)
        refuse(LIMITS.whereLength, `it has ${text.length} characters; the limit is ${LIMITS.whereLength}`);
      return parseCondition(text, params);
    });
  }

  /** Finds the faults of types, and gives the predicate that passes the rows of which the condition is true. */
  bind(fields: FieldScope, nowMs: number, answers = NO_ANSWERS): Predicate {
    return locatingFaults(this.text, () => bindClause(this.clause, true, { fields, nowMs, answers }));
  }

  /** The same for the condition of one of its subqueries. */
  bindSubquery({ where }: Subquery, fields: FieldScope, nowMs: number, answers: Answers): Predicate {
    return where ? locatingFaults(this.text, () => bindClause(where, true, { fields, nowMs, answers })) : ALWAYS;
  }

  /** Gives a refusal its place in the text. */
  refuseAt(at: number, error: unknown): never {
    return locatingFaults(this.text, () => {
      throw locate(at, error);
    });
  }
}

export function parseWhere(text: string, params: JsonObject): (fields: FieldScope, nowMs: number) => Predicate {
  const id = idOf(text, params);
  const known = id === undefined ? undefined : remembered.get(id);
  const where = known ?? new Where(text, params);
  if (!known && id !== undefined) remembered.set(id, where);
  return (fields, nowMs) => where.bind(fields, nowMs);
}

/** Undefined for a long condition, and for one with an array among its parameters. */
function idOf(text: string, params: JsonObject): string | undefined {
  let id = `${text.length} ${text}`;
  for (const name of Object.keys(params)) {
    const value = params[name];
    if (typeof value === "object" && value !== null) return undefined;
    const written = String(value);
    id += `${name.length} ${name}${typeof value}${written.length} ${written}`;
  }
  return id.length <= MAX_REMEMBERED_LENGTH ? id : undefined;
}

/** Far cheaper than parsing, and false for nearly every condition that has none. */
export function mayHaveSubquery(text: string | undefined): text is string {
  return text !== undefined && /\bselect\b/i.test(text);
}
