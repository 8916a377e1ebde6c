import { expect, it } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import type { Json } from "../../src/base/json.js";
import { systemRuntime } from "../../src/base/runtime.js";
import type { Engine } from "../../src/engine/engine.js";
import type { QueryHit } from "../../src/engine/operations.js";
import { listAll } from "../../src/storage/store.js";
import { currentSchema, loadTable } from "../../src/tables/table.js";
import { parseSchema } from "../../src/vectors/fields/schema.js";
import { testEngine, testFolder } from "../support/engines.js";
import { type Row, type Scan, scanAll } from "./support/outside-readers.js";

const NAME = { bucket: "lake", index: "tickets" };
const RETENTION_MS = 60_000;
const MONTHS = 4;
const BUCKETS = 2;

interface Column {
  readonly type: string;
  readonly icebergType: string;
  readonly values: readonly Json[];
  /** From a value as Serac returns it to the same value as the outside readers give it. */
  readonly toCell?: (value: string) => unknown;
}

const toDays = (date: string) => Date.parse(date) / 86_400_000;
const toUnscaled = (decimal: string) => BigInt(decimal.replace(".", ""));
function toMicros(time: string) {
  const [seconds, fraction = ""] = time.replace("Z", "").split(".");
  return BigInt(Date.parse(`${seconds}Z`)) * 1000n + BigInt(fraction.padEnd(6, "0"));
}

/** The first and the last are in other months by their own zones than by UTC. */
const TIMES = [
  "2024-02-01T00:30:00+01:00",
  "2024-02-01T00:00:00Z",
  "2024-02-29T23:59:59.999999Z",
  "2024-03-15T12:00:00.25Z",
  "2024-03-31T20:00:00-05:00",
];
const DATES = ["2024-02-29", "1969-12-31", "0001-01-01", "9999-12-31"];

const SCALARS: Record<string, Column> = {
  customer: {
    type: "string",
    icebergType: "string",
    values: ["acme", "globex", "größe 🧊", "", "initech", "hooli", "x"],
  },
  opened: { type: "timestamp", icebergType: "timestamptz", values: TIMES, toCell: toMicros },
  serial: { type: "long", icebergType: "long", values: [0, -7, 2n ** 63n - 1n, -(2n ** 63n)] },
  score: { type: "double", icebergType: "double", values: [0.1, -1e300, "NaN", "Infinity", 3], toCell: Number },
  urgent: { type: "boolean", icebergType: "boolean", values: [true, false] },
  due: { type: "date", icebergType: "date", values: DATES, toCell: toDays },
  price: {
    type: "decimal(9,2)",
    icebergType: "decimal(9, 2)",
    values: [19.9, "-0.01", "9999999.99"],
    toCell: toUnscaled,
  },
  total: {
    type: "decimal(18,0)",
    icebergType: "decimal(18, 0)",
    values: ["-999999999999999999", 5],
    toCell: toUnscaled,
  },
  mass: { type: "decimal(38,10)", icebergType: "decimal(38, 10)", values: ["9".repeat(28), -1.5], toCell: toUnscaled },
};

/** Each scalar column, and a list of its type beside it. */
const COLUMNS = Object.entries(SCALARS).flatMap(([name, column]): [string, Column][] => {
  const { type, icebergType, values } = column;
  const lists = [[], values.slice(0, 1), [...values]];
  return [
    [name, column],
    [`${name}_list`, { ...column, type: `list<${type}>`, icebergType: `list<${icebergType}>`, values: lists }],
  ];
});

const SCHEMA = {
  columns: COLUMNS.map(([name, { type }]) => ({ name, type })),
  partitionBy: [
    { column: "opened", transform: "month" },
    { column: "customer", transform: `bucket[${BUCKETS}]` },
  ],
};

/** The same text is a condition for Serac, PyIceberg and DuckDB. */
const CONDITIONS = [
  "opened >= '2024-02-01T00:00:00+00:00' AND opened < '2024-03-01T00:00:00+00:00'",
  "opened > '2024-02-29T23:59:59.999999+00:00' AND customer = 'acme'",
  "opened = '2024-01-31T23:30:00+00:00' OR customer IN ('globex', 'größe 🧊')",
  "opened IS NULL OR customer IS NULL",
];

/** Each version has a row in another partition. Every column lacks a value in some rows. */
function tickets(first: number, end: number, version: number) {
  return Array.from({ length: end - first }, (_, i) => {
    const n = first + i;
    const fields = COLUMNS.flatMap(([name, { values }], at) =>
      (n + at + version) % 11 === 0 ? [] : [[name, values[(n + version) % values.length]]],
    );
    return { key: `t${n}`, vector: [n, version], metadata: Object.fromEntries(fields) };
  });
}

const byKey = (rows: readonly Row[]) => rows.toSorted((a, b) => (String(a.key) < String(b.key) ? -1 : 1));

function toTableRow({ key, vector, metadata }: QueryHit): Row {
  const cells = COLUMNS.map(([name, { toCell }]) => {
    const convert = (value: Json) => (toCell ? toCell(String(value)) : value);
    const value = metadata[name];
    return [name, value === undefined ? null : Array.isArray(value) ? value.map(convert) : convert(value)];
  });
  return { key, vector, _extra: null, ...Object.fromEntries(cells) };
}

async function ask(engine: Engine, where = "true", asOf?: string) {
  const { hits } = await engine.query({ ...NAME, where, asOf, topK: 1000, includeVectors: true });
  return hits.map(toTableRow);
}

/** Takes an index through its life, and notes at each stage what Serac answers and how to ask the others the same. */
async function recordLife(maxPartitions: number) {
  let skippedMs = 0;
  const runtime = { ...systemRuntime, clock: { ...systemClock, now: () => Date.now() + skippedMs } };
  const settings = { maxPartitions, rowGroupRows: 8, retentionMs: RETENTION_MS };
  const engine = await testEngine({ store: testFolder(), settings, runtime });
  const schema = parseSchema(SCHEMA, undefined);
  await engine.buckets.create(NAME.bucket);
  await engine.indexes.create(NAME, { dimension: 2, metric: "euclidean", nonFilterableFields: [], schema });

  const pending: { stage: string; scan: Scan; rows: Row[] }[] = [];
  return {
    engine,
    skipTime: (ms: number) => (skippedMs += ms),
    async note(
      stage: string,
      rowCount: number,
      { tag, conditions = [] }: { tag?: string; conditions?: string[] } = {},
    ) {
      await engine.flush(NAME);
      const location = (await engine.status(NAME)).table.metadataLocation;
      for (const where of [undefined, ...conditions]) {
        const rows = await ask(engine, where, tag);
        if (where) expect([0, rowCount], where).not.toContain(rows.length);
        else expect(rows, stage).toHaveLength(rowCount);
        pending.push({ stage, scan: { location, where, tag }, rows });
      }
    },
    async expectOthersAgree() {
      const noted = pending.splice(0);
      const scans = noted.map(({ scan }) => scan);
      const reading = (["pyiceberg", "duckdb"] as const).map(async (reader) => {
        for (const [i, found] of (await scanAll(reader, scans)).entries()) {
          if (found instanceof Error) throw found;
          expect(byKey(found), `${reader}, ${noted[i].stage}, ${scans[i].where ?? "all"}`).toEqual(noted[i].rows);
        }
      });
      await Promise.all(reading);
    },
    async countFiles(kind: RegExp) {
      let count = 0;
      for await (const { key } of listAll(engine.parts.vectors.store, "vectors/data/")) if (kind.test(key)) count++;
      return count;
    },
  };
}

async function icebergTypes(engine: Engine) {
  const { store, runtime } = engine.parts.vectors;
  const key = (await engine.status(NAME)).table.metadataLocation.slice(store.url.length + 1);
  const metadata = await loadTable({ store, runtime, prefix: key.slice(0, key.lastIndexOf("/metadata/")) }, key);
  return currentSchema(metadata)
    .fields.slice(3)
    .map(({ name, type }) => [name, typeof type === "string" ? type : `list<${type.element}>`]);
}

/** A missing value is a partition too. */
const PARTITIONS = (MONTHS + 1) * (BUCKETS + 1);

it.each([
  ["with a file for each partition", PARTITIONS],
  ["with more partitions than a segment has files for", 4],
])("PyIceberg and DuckDB find Serac's rows in a table of every declared type, %s", async (_, maxPartitions) => {
  const { engine, note, expectOthersAgree, skipTime, countFiles } = await recordLife(maxPartitions);
  await engine.delete(NAME, ["no such row"]);
  await note("after a flush that changed nothing", 0);
  await engine.put(NAME, tickets(0, 80, 0));
  await engine.flush(NAME);
  const fileCount = await countFiles(/\.parquet$/);
  expect(fileCount).toBeGreaterThanOrEqual(Math.min(maxPartitions, MONTHS * BUCKETS));
  expect(fileCount).toBeLessThanOrEqual(maxPartitions);

  await engine.put(NAME, tickets(60, 100, 1));
  await engine.delete(NAME, ["t0", "t1", "t70"]);
  await engine.createTag(NAME, "audit");
  const audited = await ask(engine);
  const moved = await engine.update(NAME, { where: "customer = 'hooli'" }, { set: { opened: TIMES[0], price: 1 } });
  await engine.update(NAME, { keys: ["t2", "t3"] }, { unset: ["customer", "due_list"] });
  const deleted = await engine.deleteWhere(NAME, { where: "urgent AND opened >= '2024-04-01'" });
  expect(Math.min(moved.rows, deleted.rows)).toBeGreaterThan(3);
  const rowCount = 97 - deleted.rows;
  await note("after upserts, updates and deletes", rowCount, { conditions: CONDITIONS });
  await expectOthersAgree();

  await engine.optimize(NAME);
  expect((await engine.status(NAME)).segments).toMatchObject([{ rows: rowCount, deletedRows: 0 }]);
  await engine.delete(NAME, ["t2"]);
  await engine.flush(NAME);
  skipTime(2 * RETENTION_MS);
  await engine.optimize(NAME);
  expect(await countFiles(/\/snap-[^/]*\.avro$/)).toBe(2);
  expect(await ask(engine, "true", "audit")).toEqual(audited);
  await note("after a merge and cleanup", rowCount - 1, { conditions: CONDITIONS });
  await note("as of a tag", 97, { tag: "audit", conditions: CONDITIONS.slice(0, 1) });
  await expectOthersAgree();
  expect(await icebergTypes(engine)).toEqual(COLUMNS.map(([name, { icebergType }]) => [name, icebergType]));
});
