//   subquery = "(" SELECT [DISTINCT] column [[AS] name] FROM table [[AS] name] [WHERE condition] ")"
//   column   = name [ "::" varchar ] | CAST "(" name AS varchar ")"
import { CAST_TYPES } from "./constants.js";
import { refuse } from "./fault.js";
import type { Field, Subquery } from "./syntax.js";
import { readTableReference } from "./table-reference.js";
import type { Tokens } from "./tokens.js";

const ONE_COLUMN = "a subquery selects one column, as it is or cast to varchar";

/** SQL that may follow a table or its condition elsewhere, and not here. */
const UNSUPPORTED = new Map(
  (
    [
      [
        ", join inner left right full cross natural semi anti lateral",
        "joins are not supported; nest another IN (SELECT …) in this subquery's WHERE",
      ],
      ["union intersect except", "UNION, INTERSECT and EXCEPT are not supported; join two subqueries with OR or AND"],
      [
        "group having order limit offset fetch qualify window tablesample",
        "a subquery takes only FROM and WHERE, and no GROUP BY, ORDER BY or LIMIT",
      ],
      ["for at version timestamp", "a subquery reads the table's current snapshot, and takes no time or version"],
      ["(", "table functions are not supported; name a table"],
    ] as const
  ).flatMap(([tags, problem]) => tags.split(" ").map((tag) => [tag, problem] as const)),
);

export function seesSubquery(tokens: Tokens): boolean {
  return tokens.sees("(") && tokens.peek().tag === "select";
}

/** `parseWhere` reads the condition, once WHERE has been taken. */
export function parseSubquery(tokens: Tokens, parseWhere: () => Pick<Subquery, "where" | "inner">): Subquery {
  tokens.expect("(");
  const { at } = tokens.take();
  if (tokens.sees("distinct") && tokens.peek().tag !== "from") tokens.take();
  const { column, asText } = parseColumn(tokens);
  parseAlias(tokens, "from");
  if (tokens.current.kind === "symbol" && !tokens.sees(")")) refuse(tokens.current.at, ONE_COLUMN);
  if (!tokens.sees("from")) tokens.refuseCurrent("FROM");

  const table = tokens.takeBefore((rest, tableAt) => readTableReference(rest, (problem) => refuse(tableAt, problem)));
  const alias = parseAlias(tokens, "where") ?? table.parts.at(-1)!;
  const condition = tokens.accept("where") ? parseWhere() : { inner: [] };
  const problem = UNSUPPORTED.get(tokens.current.tag);
  if (problem) refuse(tokens.current.at, problem);
  tokens.expect(")");
  return { at, column, asText, table, alias, ...condition };
}

function parseColumn(tokens: Tokens): Pick<Subquery, "column" | "asText"> {
  const isCall = tokens.sees("cast") && tokens.peek().tag === "(";
  if (isCall) tokens.expect("cast", "(");
  const { kind, text, at } = tokens.current;
  if ((kind !== "word" && kind !== "quoted") || tokens.sees("from")) refuse(at, ONE_COLUMN);
  tokens.take();
  if (tokens.sees("(")) refuse(at, `functions and aggregates are not supported; ${ONE_COLUMN}`);
  const column: Field = { kind: "field", at, name: text, isDoubleQuoted: tokens.source[at] === '"' };
  if (isCall) tokens.expect("as");
  else if (!tokens.accept("::")) return { column, asText: false };
  if (CAST_TYPES.get(tokens.current.tag)?.kind !== "string") refuse(tokens.current.at, ONE_COLUMN);
  tokens.take();
  if (isCall) tokens.expect(")");
  return { column, asText: true };
}

function parseAlias(tokens: Tokens, nextKeyword: string): string | undefined {
  const isAnnounced = tokens.accept("as");
  const { kind, tag } = tokens.current;
  if (kind === "quoted" || (kind === "word" && tag !== nextKeyword && !UNSUPPORTED.has(tag))) return tokens.take().text;
  return isAnnounced ? tokens.refuseCurrent("a name") : undefined;
}
