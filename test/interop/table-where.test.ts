import { expect, test } from "vitest";
import { messageOf } from "../../src/base/errors.js";
import { stringifyJson } from "../../src/base/json.js";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import { DOCS, keysOf, lazily } from "../engine/test-node.js";
import { ask, indexedNode } from "../engine/test-service.js";
import { type Case, CaseMaker, COLUMNS } from "../query/sql/random-cases.js";
import { TABLE_COLUMNS, toTableRow, withColons } from "../query/tables/random-table.js";
import { runPython } from "./support/python.js";

const ROWS = 64;
const TABLE = { bucket: DOCS.bucket, table: "crm.docs" };
/** Any column of a group is compared with any other. */
const GROUPS = [
  ["customer", '"say ""hi"""'],
  ["imageId", '"a.b"', "price", "größe"],
  ["größe", "score"],
  ["date", "opened"],
  ["__proto__"],
];

function subqueryCases(maker: CaseMaker, count: number): Case[] {
  const random = seededRandom(1);
  const pick = <Item>(items: readonly Item[]) => items[randomBelow(random, items.length)]!;
  const membership = (condition: string) => {
    const group = pick(GROUPS);
    const column = pick(group);
    const guard = pick(["", `${column} IS NOT NULL AND `]);
    const rows = `${guard}key LIKE '%${pick(["", "1", "02"])}' AND (${condition})`;
    return `${pick(group)} ${pick(["IN", "NOT IN", "= ANY", "<> ALL"])} (SELECT ${column} FROM crm.docs WHERE ${rows})`;
  };
  return Array.from({ length: count }, () => {
    const inner = maker.case();
    const test = membership(random() < 0.2 ? membership(inner.where) : inner.where);
    const where = pick([
      test,
      test,
      `NOT (${test})`,
      `(${test}) IS NULL`,
      `${test} ${pick(["AND", "OR"])} ${membership("TRUE")}`,
    ]);
    return { ...inner, where };
  }).filter(({ where }) => where.split(") IS").length < 3);
}

const judged = lazily(async () => {
  const maker = new CaseMaker(11);
  const rows = maker.rows(ROWS, false);
  const sets = [Array.from({ length: 400 }, () => maker.case()), subqueryCases(maker, 300)];
  const tables = sets.map((cases) => ({
    columns: COLUMNS,
    rows,
    cases: cases.map(({ where, params }) => ({ where: where.replaceAll("crm.docs", "docs"), params })),
  }));
  const answers = await runPython<(string[] | { error: string })[][]>("where.py", tables);
  const [plain, subqueries] = sets.map((cases, set) =>
    cases.map(({ where, params }, at) => ({ where: withColons(where), params, expected: answers[set]![at]! })),
  );
  return { rows, plain: plain!, subqueries: subqueries! };
});

/** The rows lie in an index and in a table of many files, some of which also hold deleted rows. */
async function loaded() {
  const { rows, ...cases } = await judged();
  const engine = await indexedNode({ schema: { columns: COLUMNS } });
  await engine.put(
    DOCS,
    rows.map((row, n) => ({ ...row, vector: [n, 0, 0, 0] })),
  );
  await engine.flush(DOCS);
  const { tables } = engine.lakehouse;
  await tables.create({ ...TABLE, columns: [TABLE_COLUMNS], partitionBy: ["bucket(2, imageId)", "year(opened)"] });
  const strays = rows.slice(0, 8).map((row) => ({ ...row, key: "stray" }));
  for (const part of [rows.slice(0, 8), [...strays, ...rows.slice(8, 24)], rows.slice(24)])
    await tables.append({ ...TABLE, rows: part.map(toTableRow) });
  await tables.deleteRows({ ...TABLE, where: "key = 'stray'" });
  return { engine, ...cases };
}

type Judged = Awaited<ReturnType<typeof judged>>["plain"][number];

async function expectAgreement(
  cases: readonly Judged[],
  answer: (one: Pick<Judged, "where" | "params">) => Promise<string[]>,
) {
  const found = [];
  for (const { where, params, expected } of cases) {
    const actual = await answer({ where, params }).catch(messageOf);
    if (stringifyJson(actual) !== stringifyJson(expected))
      found.push({ where, params, expected: stringifyJson(expected), actual: stringifyJson(actual) });
  }
  expect(found.sort((a, b) => a.where.length - b.where.length).slice(0, 5)).toEqual([]);
  const telling = cases.filter(
    ({ expected }) => Array.isArray(expected) && expected.length > 0 && expected.length < ROWS,
  );
  expect(telling.length).toBeGreaterThan(cases.length / 3);
}

test("a table's scan gives the rows that DuckDB does, with and without subqueries", async () => {
  const { engine, plain, subqueries } = await loaded();
  await expectAgreement([...plain, ...subqueries.slice(0, 100)], async (condition) => {
    const { rows } = await engine.lakehouse.tables.scan({ ...TABLE, ...condition, select: ["key"], limit: 1000 });
    return rows.map(({ key }) => String(key)).sort();
  });
});

test("an index that is filtered by a table gives the rows that DuckDB does", async () => {
  const { engine, subqueries } = await loaded();
  await expectAgreement(subqueries, async (condition) =>
    keysOf((await ask(engine, { ...condition, topK: ROWS })).hits),
  );
});
