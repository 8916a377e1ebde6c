// The lower half of the grammar:
//   sum     = signed { ("+" | "-") signed }
//   signed  = ("+" | "-") signed | primary { "::" type }
//   primary = name | literal | :parameter | array | call | CAST "(" sum AS type ")" | "(" condition ")"
import { quote } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { suggestName } from "../../base/nearest-name.js";
import type { Allowance } from "./allowance.js";
import { containment, listContains, toConstant, toOperand } from "./clauses.js";
import { add, cast, CAST_TYPES, type CastType, decimalOf, fromParameter, negate, numberOf } from "./constants.js";
import { refuse } from "./fault.js";
import type { Constant, Expression } from "./syntax.js";
import { isUnit, startOfDay } from "./times.js";
import type { Token, Tokens } from "./tokens.js";

const RESERVED = new Set(["and", "or", "not", "in", "is", "like", "ilike", "between"]);
const NO_SUBQUERIES = "subqueries are supported only as field [NOT] IN (SELECT column FROM namespace.table WHERE …)";
const NO_ARITHMETIC = "arithmetic on a field is not supported; move it to the constant's side";
const MAX_PRECISION = 38;
/** What an element of an array weighs, besides its text. */
const ELEMENT_LENGTH = 16;

const LIST_FUNCTIONS = new Map<string, "contains" | "hasAll" | "hasAny">(
  ["list", "array"].flatMap((prefix) => [
    [`${prefix}_contains`, "contains"],
    [`${prefix}_has`, "contains"],
    [`${prefix}_has_all`, "hasAll"],
    [`${prefix}_has_any`, "hasAny"],
  ]),
);

const INSTEAD_OF_FUNCTION: readonly (readonly [names: RegExp, instead: string])[] = [
  [/^(lower|upper|lcase|ucase)$/, "write ILIKE to ignore letter case"],
  [/^(starts_with|ends_with|contains|prefix|suffix|left|substr|substring|regexp_\w+)$/, "write LIKE, as in 'abc%'"],
  [/^(year|month|day|date|extract|date_\w+|strftime)$/, "write a range, as in t >= '2024-01-01' AND t < '2025-01-01'"],
  [/^(coalesce|ifnull|nvl|isnull)$/, "write IS NULL, as in x IS NULL OR x = 0"],
  [/^(any|all|some)$/, "it belongs on the right, as in 'a' = ANY(tags)"],
];

const now = (at: number): Constant => ({ kind: "timestamp", at, micros: (nowMs) => Math.floor(nowMs) * 1000 });
const today = (at: number): Constant => ({ kind: "date", at, micros: (nowMs) => startOfDay(Math.floor(nowMs) * 1000) });

function weigh(constant: Constant): number {
  if (constant.kind === "array") return constant.items.reduce((sum, item) => sum + ELEMENT_LENGTH + weigh(item), 0);
  return "text" in constant ? constant.text.length : 0;
}

function toComputable(expression: Expression, problem: string): Constant {
  return expression.kind === "field" ? refuse(expression.at, problem) : toConstant(expression);
}

export class OperandParser {
  private readonly tokens: Tokens;
  private readonly params: JsonObject;
  private readonly allowance: Allowance;
  private readonly parseCondition: () => Expression;
  private readonly usedParams = new Set<string>();

  constructor(tokens: Tokens, params: JsonObject, allowance: Allowance, parseCondition: () => Expression) {
    this.tokens = tokens;
    this.params = params;
    this.allowance = allowance;
    this.parseCondition = parseCondition;
  }

  sum(): Expression {
    let left = this.signed();
    for (let steps = 1; ; steps++) {
      const { tag, at } = this.tokens.current;
      if (tag === "*" || tag === "/" || tag === "%")
        refuse(at, left.kind === "field" ? NO_ARITHMETIC : `${tag} is not supported; write the result`);
      if (tag !== "+" && tag !== "-") return left;
      this.allowance.checkDepth(steps, this.tokens.take().at);
      const problem = `${NO_ARITHMETIC}, or put a name that holds ${tag} in double quotes`;
      left = add(toComputable(left, problem), tag, toComputable(this.signed(), problem), at);
    }
  }

  /** Reads items up to `closing`. The opening mark is the current token. */
  list(closing: ")" | "]"): Expression[] {
    const { tokens, allowance } = this;
    return allowance.nested(tokens.take().at, () => {
      const items: Expression[] = [];
      while (!tokens.accept(closing)) {
        allowance.checkValues(items.length + 1, tokens.current.at);
        items.push(this.sum());
        if (!tokens.accept(",") && !tokens.sees(closing)) tokens.refuseCurrent(`"," or "${closing}"`);
      }
      return items;
    });
  }

  private signed(): Expression {
    const { tokens, allowance } = this;
    const { tag, at } = tokens.current;
    if (tag === "-" || tag === "+") {
      tokens.take();
      const operand = allowance.nested(at, () => toComputable(this.signed(), NO_ARITHMETIC));
      return tag === "-" ? negate(operand, at) : operand;
    }
    let operand = this.primary();
    for (let steps = 1; tokens.sees("::"); steps++) {
      allowance.checkDepth(steps, tokens.take().at);
      operand = this.castOf(operand);
    }
    return operand;
  }

  private primary(): Expression {
    const { tokens } = this;
    const { kind, tag, text, at } = tokens.current;
    if (tag === "[") return this.array(at);
    if (kind === "end" || (kind === "symbol" && tag !== "(")) tokens.refuseCurrent("a field or a value");
    if (RESERVED.has(tag)) tokens.refuseCurrent(`a field or a value; a field named ${text} takes double quotes`);
    const token = tokens.take();
    switch (kind) {
      case "string":
        return { kind, at, text };
      case "number":
        return numberOf(text, at);
      case "parameter":
        return this.parameter(text, at);
      case "quoted":
        return { kind: "field", at, name: text, isDoubleQuoted: tokens.source[at] === '"' };
      case "word":
        return this.keyword(token) ?? { kind: "field", at, name: text, isDoubleQuoted: false };
      default: {
        const inner = this.allowance.nested(at, this.parseCondition);
        tokens.expect(")");
        return inner;
      }
    }
  }

  /** Undefined if the word, which has been taken, names a field. What follows it decides. */
  private keyword(word: Token): Expression | undefined {
    const { tag, at } = word;
    const next = this.tokens.current;
    if (
      tag === "select" &&
      next.kind !== "end" &&
      (next.kind !== "symbol" || next.tag === "*") &&
      !RESERVED.has(next.tag)
    )
      refuse(at, NO_SUBQUERIES);
    if (tag === "with" && next.kind === "word" && this.tokens.peek().tag === "as") refuse(at, NO_SUBQUERIES);
    if (tag === "case" && next.tag === "when") refuse(at, "CASE is not supported; write it with AND and OR");
    if (tag === "interval") return this.interval(at);
    if (next.tag === "(") return this.call(word);
    switch (tag) {
      case "null":
        return { kind: "null", at };
      case "true":
      case "false":
        return { kind: "boolean", at, value: tag === "true" };
      case "current_timestamp":
        return now(at);
      case "current_date":
        return today(at);
      case "array":
        return next.tag === "[" ? this.array(at) : undefined;
    }
    const hasZone = tag === "timestamp" && this.acceptZoneWords();
    const isLiteral = this.tokens.current.kind === "string" || this.tokens.current.kind === "parameter";
    if (hasZone && !isLiteral) this.tokens.refuseCurrent("a time in single quotes");
    const type = isLiteral ? CAST_TYPES.get(tag) : undefined;
    return type && cast(toConstant(this.primary()), type, tag);
  }

  private interval(at: number): Constant | undefined {
    const { tokens } = this;
    const { kind, tag } = tokens.current;
    if (kind !== "string" && kind !== "number" && kind !== "parameter" && tag !== "(") return undefined;
    let amount = toComputable(this.primary(), NO_ARITHMETIC);
    if (isUnit(tokens.current.tag)) {
      const unit = tokens.take().tag;
      if ("text" in amount) amount = { kind: "string", at: amount.at, text: `${amount.text} ${unit}` };
    } else if (amount.kind === "number") {
      tokens.refuseCurrent("a unit, as in interval 90 day");
    }
    return { ...cast(amount, { kind: "interval" }, "interval"), at };
  }

  private call({ tag, text, at }: Token): Expression {
    const { tokens, allowance } = this;
    if (tag === "cast") {
      tokens.take();
      const operand = allowance.nested(at, () => this.sum());
      tokens.expect("as");
      const result = this.castOf(operand);
      tokens.expect(")");
      return result;
    }
    const clock =
      tag === "now" || tag === "current_timestamp" ? now : tag === "today" || tag === "current_date" ? today : null;
    if (clock) {
      tokens.expect("(", ")");
      return clock(at);
    }
    const kind = LIST_FUNCTIONS.get(tag);
    if (!kind) {
      if (tag === "exists" || tag === "select") refuse(at, NO_SUBQUERIES);
      const instead = INSTEAD_OF_FUNCTION.find(([names]) => names.test(tag))?.[1];
      refuse(
        at,
        `the function ${quote(text)} is not supported; ${instead ?? "compare the field itself with a constant"}`,
      );
    }
    const [list, wanted, extra] = this.list(")");
    if (!list || !wanted || extra) refuse(at, `${tag} takes two arguments: a list, and what to look for`);
    allowance.spendConditions(1, at);
    return kind === "contains" ? listContains(list, wanted, allowance) : containment(kind, list, wanted, allowance);
  }

  private array(at: number): Constant {
    const items = this.list("]").map(toConstant);
    const inner = items.find((item) => item.kind === "array");
    return inner ? refuse(inner.at, "an array cannot hold an array") : { kind: "array", at, items };
  }

  private parameter(name: string, at: number): Constant {
    const { params, allowance, usedParams } = this;
    const value = Object.hasOwn(params, name) ? params[name] : undefined;
    if (value === undefined) refuse(at, `params has no ${quote(name)}${suggestName(name, Object.keys(params))}`);
    if (Array.isArray(value)) allowance.checkValues(value.length, at);
    const constant = fromParameter(name, value, at);
    if (usedParams.has(name)) allowance.spendRepeat(weigh(constant), at);
    usedParams.add(name);
    return constant;
  }

  /** Reads a type, and casts the operand to it. */
  private castOf(operand: Expression): Constant {
    const { tokens } = this;
    const constant = toOperand(operand);
    if (constant.kind === "field")
      refuse(constant.at, "casting a field is not supported; cast the constant, or write a range for a whole day");
    const name = tokens.current.tag;
    const type = this.type();
    if (!tokens.accept("[")) return cast(constant, type, name);
    tokens.expect("]");
    if (constant.kind === "null") return constant;
    if (constant.kind !== "array") refuse(constant.at, `only an array can be cast to ${name}[]`);
    this.allowance.spendRepeat(constant.items.length * ELEMENT_LENGTH, constant.at);
    return { ...constant, items: constant.items.map((item) => cast(item, type, name)) };
  }

  private type(): CastType {
    const { tokens } = this;
    const { tag, at } = tokens.current;
    const type =
      CAST_TYPES.get(tag) ??
      tokens.refuseCurrent("a type: varchar, boolean, integer, bigint, double, decimal, date, timestamp or interval");
    tokens.take();
    if (tag === "timestamp") this.acceptZoneWords();
    if (tag === "double") tokens.accept("precision");
    if ((tag !== "decimal" && tag !== "numeric") || !tokens.sees("(")) return type;
    const digits = this.list(")").map((item) => (item.kind === "number" && /^\d+$/.test(item.text) ? +item.text : NaN));
    const [precision = NaN, scale = 0] = digits;
    if (digits.length <= 2 && precision >= 1 && precision <= MAX_PRECISION && scale <= precision)
      return decimalOf(precision, scale);
    return refuse(
      at,
      `a decimal takes a precision from 1 to ${MAX_PRECISION} and a scale up to that, as in decimal(9,2)`,
    );
  }

  private acceptZoneWords(): boolean {
    if (!this.tokens.accept("with") && !this.tokens.accept("without")) return false;
    this.tokens.expect("time", "zone");
    return true;
  }
}
