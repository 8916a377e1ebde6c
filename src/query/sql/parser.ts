// The upper half of the grammar, from the loosest binding to the tightest:
//   condition = conjunction { OR conjunction }
//   conjunction = negation { AND negation }
//   negation  = NOT negation | relation [ IS [NOT] (NULL | TRUE | FALSE | UNKNOWN | DISTINCT FROM sum) ]
//   relation  = sum [ operator sum | operator (ANY | ALL) "(" sum ")" | [NOT] (IN … | BETWEEN … | LIKE …) ]
// IN, = ANY and <> ALL also take a subquery.
import type { JsonObject } from "../../base/json.js";
import { Allowance } from "./allowance.js";
import {
  comparison,
  containment,
  likeness,
  listContains,
  membership,
  negatedIf,
  quantified,
  sameness,
  toClause,
  toOperand,
} from "./clauses.js";
import { refuse } from "./fault.js";
import { OperandParser } from "./operand-parser.js";
import { parseSubquery, seesSubquery } from "./subquery-parser.js";
import { type Clause, type Expression, isClause, type Operator, type Subquery } from "./syntax.js";
import { Tokens } from "./tokens.js";

const OPERATORS = new Map<string, Operator>([
  ...(["=", "<>", "<", "<=", ">", ">="] as const).map((operator) => [operator, operator] as const),
  ["==", "="],
  ["!=", "<>"],
]);
const QUANTIFIERS = new Set(["any", "some", "all"]);
const NO_CORRELATION =
  "correlated subqueries, and comparing two columns, are not supported; write a constant, and a string in single quotes";

/** SQL that may follow an operand elsewhere, and not here. */
const UNSUPPORTED = new Map(
  (
    [
      ["~ similar regexp rlike glob", "regular expressions and globs are not supported; write LIKE or ILIKE"],
      ["||", "|| is not supported; write OR, or join the strings beforehand"],
      ["-> [", "looking inside a value is not supported; for a list, write 'a' = ANY(tags)"],
      ["at", "AT TIME ZONE is not supported; write TIMESTAMPTZ '2024-03-01 09:00 Europe/Paris'"],
      ["collate", "COLLATE is not supported; write ILIKE to ignore letter case"],
      ["order group limit", "ORDER BY, GROUP BY and LIMIT are not supported; give the condition alone"],
    ] as const
  ).flatMap(([tags, problem]) => tags.split(" ").map((tag) => [tag, problem] as const)),
);

export function parseCondition(text: string, params: JsonObject): [Clause, outermost: Subquery[]] {
  const parser = new Parser(text, params);
  return [parser.whole(), parser.subqueries];
}

class Parser {
  /** The outermost ones of the condition that is being read. */
  subqueries: Subquery[] = [];
  private isInSubquery = false;
  private readonly tokens: Tokens;
  private readonly allowance = new Allowance();
  private readonly operands: OperandParser;
  private unknownTests = 0;

  constructor(text: string, params: JsonObject) {
    this.tokens = new Tokens(text);
    this.operands = new OperandParser(this.tokens, params, this.allowance, () => this.chain("or"));
  }

  whole(): Clause {
    const { tokens } = this;
    const first = tokens.current;
    if (first.kind === "end") tokens.refuseCurrent("a condition, such as year = 2024");
    const expression = this.chain("or");
    if (tokens.current.kind === "end") return toClause(expression, this.allowance);
    if (tokens.sees(")")) refuse(tokens.current.at, 'this ")" closes nothing');
    if (isClause(expression)) return tokens.refuseCurrent("AND, OR or the end");
    if (first.tag === "where") refuse(first.at, "give the condition without the word WHERE");
    return tokens.refuseCurrent("an operator, such as = or IN; a name that holds spaces takes double quotes");
  }

  /** A loop, so that a long chain needs no stack. */
  private chain(kind: "and" | "or"): Expression {
    let clauses: Clause[] | undefined;
    for (;;) {
      const item = kind === "or" ? this.chain("and") : this.negation();
      if (!clauses && !this.tokens.sees(kind)) return item;
      (clauses ??= []).push(toClause(item, this.allowance));
      if (!this.tokens.accept(kind)) return { kind, at: clauses[0]!.at, clauses };
    }
  }

  private negation(): Expression {
    const { tokens, allowance } = this;
    const { at } = tokens.current;
    if (tokens.accept("not"))
      return { kind: "not", at, clause: allowance.nested(at, () => toClause(this.negation(), allowance)) };
    const unknownTestsBefore = this.unknownTests;
    let expression = this.relation();
    if (tokens.accept("is")) {
      allowance.spendConditions(isClause(expression) ? 0 : 1, at);
      expression = negatedIf(tokens.accept("not"), this.truthTest(expression, this.unknownTests > unknownTestsBefore));
    }
    const next = tokens.current;
    const problem = UNSUPPORTED.get(next.tag);
    if (problem) refuse(next.at, problem);
    if (next.tag === "&&") refuse(next.at, "&& tests whether lists overlap; write AND to join conditions");
    if (OPERATORS.has(next.tag)) refuse(next.at, "comparisons cannot be chained; join them with AND, or write BETWEEN");
    return expression;
  }

  private truthTest(left: Expression, holdsUnknownTest: boolean): Clause {
    const { tokens } = this;
    const { at } = left;
    if (tokens.sees("true") || tokens.sees("false")) {
      const clause = isClause(left) ? left : comparison(left, "=", { kind: "boolean", at, value: true });
      return { kind: "is", at, clause, truth: tokens.take().tag === "true" };
    }
    if (tokens.accept("distinct")) {
      tokens.expect("from");
      return negatedIf(true, sameness(left, this.operands.sum()));
    }
    const word = tokens.current;
    if (!tokens.accept("null") && !tokens.accept("unknown")) tokens.refuseCurrent("NULL, TRUE, FALSE or DISTINCT FROM");
    if (!isClause(left)) return { kind: "isNull", at, subject: left };
    // Such a test binds its condition twice, so nesting them would double the tree at each level.
    if (holdsUnknownTest) refuse(word.at, "IS NULL of a condition cannot hold another; write IS TRUE or IS FALSE");
    this.unknownTests++;
    return { kind: "is", at, clause: left, truth: null };
  }

  private relation(): Expression {
    const left = this.operands.sum();
    const clause = this.comparisonOf(left) ?? this.wordTestOf(left);
    if (clause) this.allowance.spendConditions(1, left.at);
    return clause ?? left;
  }

  private comparisonOf(left: Expression): Clause | undefined {
    const { tokens, operands, allowance } = this;
    if (tokens.accept("@>")) return containment("hasAll", left, operands.sum(), allowance);
    if (tokens.accept("<@")) return containment("hasAll", operands.sum(), left, allowance);
    if (!isClause(left) && tokens.accept("&&")) return containment("hasAny", left, operands.sum(), allowance);
    const operator = OPERATORS.get(tokens.current.tag);
    if (!operator) return undefined;
    tokens.take();
    if (!QUANTIFIERS.has(tokens.current.tag)) {
      const right = operands.sum();
      if (this.isInSubquery && left.kind === "field" && right.kind === "field" && !right.isDoubleQuoted)
        refuse(right.at, NO_CORRELATION);
      return comparison(left, operator, right);
    }

    const { tag, text, at } = tokens.take();
    if (!tokens.sees("(")) return comparison(left, operator, { kind: "field", at, name: text, isDoubleQuoted: false });
    if (seesSubquery(tokens)) {
      if (operator !== (tag === "all" ? "<>" : "=")) refuse(at, "a subquery takes only IN, NOT IN, = ANY and <> ALL");
      return negatedIf(tag === "all", this.tableMembershipOf(left));
    }
    const [list, extra] = operands.list(")");
    if (!list || extra) refuse(at, `${tag.toUpperCase()} takes one list, as in 'a' = ANY(tags); for values, write IN`);
    return quantified(left, operator, tag === "all", list, allowance);
  }

  private wordTestOf(left: Expression): Clause | undefined {
    const { tokens, operands } = this;
    const isNegated = tokens.accept("not");
    if (tokens.accept("in")) return negatedIf(isNegated, this.membershipOf(left));
    if (tokens.accept("between")) {
      const low = comparison(left, ">=", operands.sum());
      tokens.expect("and");
      return negatedIf(isNegated, { kind: "and", at: left.at, clauses: [low, comparison(left, "<=", operands.sum())] });
    }
    if (tokens.sees("like") || tokens.sees("ilike")) {
      const ignoresCase = tokens.take().tag === "ilike";
      const pattern = operands.sum();
      const escape = tokens.accept("escape") ? operands.sum() : undefined;
      return negatedIf(isNegated, likeness(left, pattern, escape, ignoresCase, this.allowance));
    }
    if (!isNegated || UNSUPPORTED.has(tokens.current.tag)) return undefined;
    return tokens.refuseCurrent(tokens.sees("null") ? "IS before NOT NULL" : "IN, BETWEEN, LIKE or ILIKE after NOT");
  }

  private membershipOf(left: Expression): Clause {
    const { tokens, operands, allowance } = this;
    if (seesSubquery(tokens)) return this.tableMembershipOf(left);
    if (tokens.sees("(")) return membership(left, operands.list(")"), allowance);
    const isParameter = tokens.current.kind === "parameter";
    const list = operands.sum();
    if (list.kind === "field" && left.kind !== "field") return listContains(list, left, allowance);
    if (list.kind !== "array" && !isParameter) refuse(list.at, "IN takes a list in parentheses, or an array parameter");
    return membership(left, [list], allowance);
  }

  private tableMembershipOf(left: Expression): Clause {
    const { tokens, allowance, subqueries, isInSubquery } = this;
    const { at } = tokens.current;
    allowance.spendSubquery(at);
    [this.subqueries, this.isInSubquery] = [[], true];
    const subquery = parseSubquery(tokens, () => {
      const where = allowance.nested(at, () => toClause(this.chain("or"), allowance));
      return { where, inner: this.subqueries };
    });
    [this.subqueries, this.isInSubquery] = [[...subqueries, subquery], isInSubquery];
    return { kind: "inTable", at: left.at, subject: toOperand(left), subquery };
  }
}
