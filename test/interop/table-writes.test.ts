// What Serac writes, in every type and under every transform, as three engines read it. The expected rows are the
// ones that went in, so nothing here rests on Serac's own reader.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { startServer } from "../../src/api/server.js";
import type { Json, JsonObject } from "../../src/base/json.js";
import type { TableService } from "../../src/engine/lakehouse/table-service.js";
import { openEngine } from "../../src/engine/open-engine.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { runPython } from "./support/python.js";
import { sparkOnServer } from "./support/spark.js";

type Reader = "pyiceberg" | "duckdb" | "spark";
interface Answer {
  rows: JsonObject[];
  filtered: Record<string, { ids?: number[]; files?: number; error?: string }>;
}

const uuid = (digit: string) => `${digit.repeat(8)}-677c-4bbd-a479-3f349cb785e7`;
const MOMENTS = [
  "1970-01-01T00:00:00.000001",
  "2023-12-31T23:59:59.999999",
  "2024-02-29T12:00:00.000000",
  "9999-12-31T23:00:00.000000",
];

/** For the rows 0 to 3, ascending, as python/plain_rows.py spells them. Row 4 is null throughout. */
const VALUES: Record<string, Json[]> = {
  boolean: [false, false, true, true],
  int: [-2147483640, -1, 34, 2147483647],
  long: [-9223372036854775800n, -1, 34, 9223372036854775807n],
  float: ["-Infinity", -0.5, 2.5, "Infinity"],
  double: [-1e300, 0.1, 2.5, 1e300],
  "decimal(1, 0)": ["-7", "0", "3", "9"],
  "decimal(9, 2)": ["-9999990.00", "-0.05", "14.20", "9999999.99"],
  "decimal(18, 2)": ["-9999999999999990.00", "-0.05", "14.20", "9999999999999999.99"],
  "decimal(38, 2)": [`-${"9".repeat(35)}0.00`, "-0.05", "14.20", `${"9".repeat(36)}.99`],
  date: ["1969-12-31", "2023-12-31", "2024-02-29", "9999-12-31"],
  time: ["00:00:00.000000", "09:30:00.000001", "12:00:00.000000", "23:59:59.999999"],
  timestamp: MOMENTS,
  timestamptz: MOMENTS.map((moment) => `${moment}Z`),
  string: ["", "iceberg", `é😀${"long".repeat(12)}`, "😀"],
  uuid: ["0", "1", "7", "f"].map(uuid),
  "fixed[2]": ["0000", "0061", "6162", "ffff"],
  binary: ["", "0061", `6162${"7a".repeat(40)}`, "ffff"],
};
const TYPES = Object.keys(VALUES).filter((type) => type !== "time");
const isOneOf = (pattern: RegExp) => (type: string) => pattern.test(type);

interface Column {
  readonly name: string;
  readonly type: string;
  readonly partition?: string;
}

const columnsOf = (types: string[], transform?: string, size?: number): Column[] =>
  types.map((type) => {
    const name = `${transform ?? "a"}_${type.replace(/\W+/g, "")}`;
    return { name, type, partition: transform && `${transform}(${size ? `${size}, ` : ""}${name})` };
  });

/** The partitioned tables have no metrics, so it is by their partitions alone that an engine passes over a file. */
const TABLES: Record<string, Column[]> = {
  bounds: columnsOf(TYPES),
  partitions: [
    ...columnsOf(TYPES.filter(isOneOf(/^(?!float|double|fixed)/)), "identity"),
    ...columnsOf(TYPES.filter(isOneOf(/^(?!float|double|boolean)/)), "bucket", 1000),
    ...columnsOf(TYPES.filter(isOneOf(/^(int|long|decimal|string|binary)/)), "truncate", 2),
    ...["year", "month", "day"].flatMap((unit) => columnsOf(["date", "timestamp", "timestamptz"], unit)),
    ...columnsOf(["timestamp", "timestamptz"], "hour"),
  ],
  // Spark has no such type.
  times: [...columnsOf(["time"]), ...columnsOf(["time"], "identity"), ...columnsOf(["time"], "bucket", 1000)],
};

const rowOf = (columns: Column[], id: number): JsonObject => ({
  id,
  ...Object.fromEntries(columns.map(({ name, type }) => [name, VALUES[type][id % 10] ?? null])),
});

function literalOf(reader: Reader, type: string, value: Json): string {
  if (type === "binary" || type.startsWith("fixed")) {
    return reader === "duckdb" ? `unhex('${value}')` : `X'${value}'`;
  }
  if (typeof value !== "string" || type.startsWith("decimal")) return String(value);
  return `'${value.replace(/Z$/, "+00:00")}'`;
}

/** The engine finds no row by this partition, also in a table that Spark wrote. The other two do. */
const MISSED_BY: Partial<Record<Reader, string>> = { pyiceberg: "identity_uuid", duckdb: "bucket_uuid" };

/** Each with the ids that it must give. */
function filtersOf(reader: Reader, table: string): [string, number[]][] {
  return TABLES[table].flatMap(({ name, type, partition }): [string, number[]][] => {
    if (name === MISSED_BY[reader]) return [];
    const value = literalOf(reader, type, VALUES[type][2]);
    if (type === "boolean") return [[`${name} = true`, [2, 3]]];
    // Spark orders UUIDs in one way for files and in another for rows.
    return partition || type === "uuid" ? [[`${name} = ${value}`, [2]]] : [[`${name} >= ${value}`, [2, 3]]];
  });
}

async function writeTyped(tables: TableService, name: string): Promise<void> {
  const table = { bucket: "lake", table: `w.${name}` };
  const columns = TABLES[name];
  await tables.create({
    ...table,
    columns: ["id int not null", ...columns.map(({ name, type }) => ({ name, type }))],
    partitionBy: columns.flatMap(({ partition }) => partition ?? []),
    properties: name === "partitions" ? { "write.metadata.metrics.default": "none" } : {},
  });
  // Row 12 is a twin of row 2, and so in its file.
  for (const ids of [[0, 1], [12, 2, 3], [4]])
    await tables.append({ ...table, rows: ids.map((id) => rowOf(columns, id)) });
  await tables.deleteRows({ ...table, where: "id = 12" });
}

const EVOLVED: JsonObject[] = [
  {
    id: 1,
    place: { town: "Oslo", height: 1.5, zip: null },
    visits: [{ n: 1, page: null }, null],
    tags: [
      ["a", [1, null]],
      ["b", null],
    ],
    note: null,
  },
  { id: 3, place: null, visits: [], tags: [], note: null },
  { id: 5_000_000_000, place: { town: null, height: "NaN", zip: 7 }, visits: null, tags: null, note: 4 },
  ...Array.from({ length: 98 }, (_, i) => ({
    id: 100 + i,
    place: { town: "Rome", height: i, zip: 8 },
    visits: [{ n: i, page: "p" }],
    tags: null,
    note: i,
  })),
];

async function writeEvolved(tables: TableService): Promise<void> {
  const table = { bucket: "lake", table: "w.evolved" };
  await tables.create({
    ...table,
    columns: [
      "id int not null, place struct<city string not null, height float>, visits list<struct<n int>>",
      "tags map<string, list<int>>, note string",
    ],
    partitionBy: ["truncate(3, id)"],
    properties: { "write.target-file-size-bytes": "6000" },
  });
  const rows: Json[] = [
    { ...EVOLVED[0], place: { city: "Oslo", height: 1.5 }, visits: [{ n: 1 }, null], note: "dropped" },
    { id: 2, place: { city: "Oslo" } },
    EVOLVED[1],
    { id: 6 },
  ];
  await tables.append({ ...table, rows });
  await tables.setRef("tag", { ...table, name: "first" });
  await tables.alter({
    ...table,
    columns: [
      { action: "widen", column: "id", type: "long" },
      { action: "rename", column: "place.city", to: "town" },
      { action: "makeOptional", column: "place.town" },
      { action: "widen", column: "place.height", type: "double" },
      { action: "add", column: "place.zip", type: "int" },
      { action: "add", column: "visits.page", type: "string" },
      { action: "drop", column: "note" },
      { action: "add", column: "note", type: "int" },
    ],
    partitionBy: ["place.zip", "void(note)"],
  });
  // Its file has several row groups, and the deleted row is in the last.
  const { snapshot } = await tables.append({ ...table, rows: [...EVOLVED.slice(2), { ...EVOLVED.at(-1), id: 999 }] });
  await tables.deleteRows({ ...table, where: "true" });
  await tables.rollBack({ ...table, snapshot });
  await tables.deleteRows({ ...table, where: "id IN (2, 6, 999)" });
}

const EVOLVED_FILTERS: [string, number[]][] = [
  ["id < 3", [1]],
  ["place.zip = 7", [5_000_000_000]],
  ["place.town = 'Oslo'", [1]],
  ["note >= 97", [197]],
];

let url: string;
beforeAll(async () => {
  const cacheFolder = mkdtempSync(join(tmpdir(), "serac-test-"));
  const engine = await openEngine({ store: new MemoryStore(), cacheFolder, background: false });
  const server = await startServer(engine, { port: 0, onNotice: console.error });
  url = server.url;
  for (const name of Object.keys(TABLES)) await writeTyped(engine.lakehouse.tables, name);
  await writeEvolved(engine.lakehouse.tables);
  return async () => {
    await server.close();
    await engine.close();
    rmSync(cacheFolder, { recursive: true, force: true });
  };
});

async function readWithSpark(scans: { table: string; filters: string[] }[]): Promise<Answer[]> {
  const spark = sparkOnServer(url, "lake");
  const answers: Answer[] = [];
  for (const { table, filters } of scans) {
    const union = filters.map((where, at) => `SELECT ${at} AS at, id FROM ${table} WHERE ${where}`).join(" UNION ALL ");
    const found = await spark(`${union} ORDER BY id`);
    const idsOf = (at: number) => found.filter((row) => row.at === at).map(({ id }) => Number(id));
    const filtered = Object.fromEntries(filters.map((where, at) => [where, { ids: idsOf(at) }]));
    answers.push({ rows: await spark(`SELECT * FROM ${table}`), filtered });
  }
  return answers;
}

describe.each<Reader>(["pyiceberg", "duckdb", "spark"])("%s", (reader) => {
  const names = [...Object.keys(TABLES).filter((name) => reader !== "spark" || name !== "times"), "evolved"];
  const casesOf = (name: string) => (name === "evolved" ? EVOLVED_FILTERS : filtersOf(reader, name));
  let answers: Answer[];
  beforeAll(async () => {
    const scans = names.map((name) => ({ table: `w.${name}`, filters: casesOf(name).map(([where]) => where) }));
    const request = { reader, uri: `${url}/iceberg`, warehouse: "lake", scans };
    answers = await (reader === "spark" ? readWithSpark(scans) : runPython<Answer[]>("written_tables.py", request));
  });

  it.each(names)("reads the rows of the table %s, whole and under each filter", (name) => {
    const { rows, filtered } = answers[names.indexOf(name)];
    const byId = (list: JsonObject[]) => list.toSorted((a, b) => Number(a.id) - Number(b.id));
    const expected = name === "evolved" ? EVOLVED : [0, 1, 2, 3, 4].map((id) => rowOf(TABLES[name], id));
    // PyIceberg makes an empty list of any null list of structs.
    const mended = expected.map((row) =>
      reader === "pyiceberg" && row.visits === null ? { ...row, visits: [] } : row,
    );
    expect.soft(byId(rows)).toEqual(byId(mended));
    const found = Object.entries(filtered).map(([where, { ids, error }]) => [where, ids ?? error]);
    expect(Object.fromEntries(found)).toEqual(Object.fromEntries(casesOf(name)));
    if (reader !== "pyiceberg" || name === "evolved") return;
    // It tells its plan, which must pass over every file that has no matching row.
    expect(Object.entries(filtered).filter(([, { files, ids }]) => !(files! <= ids!.length))).toEqual([]);
  });
});
