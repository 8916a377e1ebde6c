import { expect, test } from "vitest";
import { messageOf } from "../../src/base/errors.js";
import { stringifyJson } from "../../src/base/json.js";
import type { Engine } from "../../src/engine/engine.js";
import { parseSchema, type SchemaInput } from "../../src/vectors/fields/schema.js";
import { DOCS, keysOf, lazily, nodeWithIndex, restart } from "../engine/test-node.js";
import { type Case, CaseMaker, COLUMNS } from "../query/sql/random-cases.js";
import { tableOf } from "../query/sql/table.js";
import { runPython } from "./support/python.js";

const ROWS = 96;
const CASES_PER_TABLE = 600;

const partitioned = (...fields: [column: string, transform: string][]): SchemaInput => ({
  columns: COLUMNS,
  partitionBy: fields.map(([column, transform]) => ({ column, transform })),
});

/** Each table is tried undeclared too. The last has NULLs in its lists, which a declared list cannot hold. */
const SCHEMAS = [
  partitioned(["opened", "month"], ["customer", "bucket[3]"]),
  partitioned(["imageId", "bucket[4]"], ['say "hi"', "truncate[1]"], ["price", "truncate[50]"]),
  partitioned(["a.b", "truncate[10]"], ["date", "month"], ["__proto__", "identity"]),
  undefined,
];

const judgedTables = lazily(async () => {
  const tables = SCHEMAS.map((schema, seed) => {
    const maker = new CaseMaker(seed);
    const rows = maker.rows(ROWS, schema === undefined);
    return { columns: COLUMNS, rows, cases: Array.from({ length: CASES_PER_TABLE }, () => maker.case()) };
  });
  const answers = await runPython<(string[] | { error: string })[][]>("where.py", tables);
  return tables.map(({ rows, cases }, t) => ({
    rows,
    cases: cases.map((one, i) => {
      const answer = answers[t]![i]!;
      const expected = Array.isArray(answer) ? answer.join(" ") : `DuckDB: ${answer.error}`;
      return { ...one, where: one.where.replace(/\$(p\d+)/g, ":$1"), expected };
    }),
  }));
});

const VARIANTS = SCHEMAS.flatMap((schema, table) => [
  ...(schema ? [{ table, schema, name: `declared table ${table}` }] : []),
  { table, schema: undefined, name: `undeclared table ${table}` },
]);

async function variantOf(table: number, schema: SchemaInput | undefined) {
  const { rows, cases } = (await judgedTables())[table]!;
  return { rows, cases: cases.filter(({ needsSchema }) => schema || !needsSchema) };
}

/** The shortest cases in which the answer is not DuckDB's. */
async function disagreements(cases: readonly (Case & { expected: string })[], answer: (one: Case) => Promise<string>) {
  const found = [];
  for (const one of cases) {
    const { where, params, expected } = one;
    const actual = await answer(one).catch(messageOf);
    if (actual !== expected) found.push({ where, params: stringifyJson(params), expected, actual });
  }
  return found.sort((a, b) => a.where.length - b.where.length).slice(0, 5);
}

test("most of the random conditions pass some rows and not others", async () => {
  const counts = (await judgedTables()).flatMap(({ cases }) => cases.map(({ expected }) => expected.split(" ").length));
  expect(counts.filter((count) => count > 1 && count < ROWS).length).toBeGreaterThan(counts.length * 0.6);
});

test.each(VARIANTS)("conditions pass the rows that DuckDB does, in $name", async ({ table, schema }) => {
  const { rows, cases } = await variantOf(table, schema);
  const { passing } = tableOf(Object.fromEntries(rows.map(({ key, metadata }) => [key, metadata])), schema);
  expect(await disagreements(cases, async ({ where, params }) => passing(where, params))).toEqual([]);
});

test.each(VARIANTS)("a search lists the rows that DuckDB does, in $name", async ({ table, schema }) => {
  const { rows, cases } = await variantOf(table, schema);
  let engine: Engine = await nodeWithIndex(schema ? { schema: parseSchema(schema, undefined) } : {}, {
    settings: { rowGroupRows: 16 },
  });
  const inputs = rows.map((row, i) => ({ ...row, vector: [i, 0, 0, 0] }));
  const check = async (stage: string, every: number, options: { pruning?: false; isCold?: boolean } = {}) => {
    const share = cases.filter((_, i) => i % every === 0);
    const found = await disagreements(share, async ({ where, params }) => {
      if (options.isCold) engine = await restart(engine);
      const { hits } = await engine.search(DOCS, { where, params, topK: ROWS, pruning: options.pruning });
      return keysOf(hits).join(" ");
    });
    expect.soft(found, stage).toEqual([]);
  };

  // Replaced rows stay in their files and statistics, and must not pass.
  const outdated = inputs.slice(0, 24).map((row, i) => ({ ...row, metadata: rows[ROWS - 1 - i]!.metadata }));
  await engine.put(DOCS, [...outdated, ...inputs.slice(24, 32)]);
  await engine.flush(DOCS);
  await engine.put(DOCS, [...inputs.slice(0, 24), ...inputs.slice(32)]);
  await check("mostly unflushed", 5);

  for (const part of [inputs.slice(32, 80), inputs.slice(80, 88), inputs.slice(88)]) {
    await engine.flush(DOCS);
    await engine.put(DOCS, part);
  }
  await engine.flush(DOCS);
  await check("flushed", 2);
  await check("flushed, without pruning", 7, { pruning: false });
  await check("flushed, on fresh nodes", 13, { isCold: true });
  await engine.optimize(DOCS);
  await check("optimized, on fresh nodes", 29, { isCold: true });
});
