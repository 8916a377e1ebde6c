import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { type JsonObject, stringifyJson } from "../../src/base/json.js";
import { openUserTable } from "../../src/engine/lakehouse/sources/user-table.js";
import { batchesOf } from "../../src/ingest/batches.js";
import { type CheckedInput, type CheckOptions, checkRows } from "../../src/ingest/check-rows.js";
import { tableSource } from "../../src/ingest/formats/table.js";
import { findSource } from "../../src/ingest/source.js";
import type { InputRow } from "../../src/ingest/to-row.js";
import { testEngine, testFolder } from "../support/engines.js";
import { tableMetadata } from "../tables/remote/mock-catalog.js";

async function load(
  definition: { columns: string[]; identifiers?: string[] },
  rows: JsonObject[],
  options: CheckOptions = {},
): Promise<{ input: CheckedInput; loaded: InputRow[] }> {
  const { tables, sources } = (await testEngine()).lakehouse;
  const name = { bucket: "lake", table: "a.b" };
  await tables.create({ ...name, ...definition });
  await tables.append({ ...name, rows });
  return sources.read(name, async (table) => {
    const input = await checkRows(tableSource("t", table), options);
    const loaded: InputRow[] = [];
    for await (const batch of batchesOf(input)) loaded.push(...batch.rows);
    return { input, loaded };
  });
}

function folderWith(files: Record<string, string>): string {
  const folder = testFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

describe("a table's rows", () => {
  it("keep their types, with a struct's fields as columns", async () => {
    const columns = [
      "id long, text string, at timestamptz, price decimal(5,2), tags list<string>, shop struct<city string>, raw binary",
    ];
    const values = { id: 2n ** 60n, at: "2024-01-02T03:04:05Z", price: "1.50", tags: ["a"], raw: "00ff" };
    const { input, loaded } = await load({ columns }, [{ ...values, text: "hello", shop: { city: "Oslo" } }]);
    expect(loaded).toEqual([{ key: String(2n ** 60n), text: "hello", metadata: { ...values, "shop.city": "Oslo" } }]);
    expect(input.plan.schema?.columns).toEqual(
      expect.arrayContaining(
        [
          { name: "at", type: "timestamp" },
          { name: "price", type: "decimal(5,2)" },
          { name: "tags", type: "list<string>" },
        ].map((column) => expect.objectContaining(column)),
      ),
    );
  });

  it("have a column of dates as strings if one lies past the year 9999", async () => {
    const rows = ["2024-03-01", "+012000-01-01"].map((day, id) => ({ id, text: "words", day, days: [day] }));
    const { loaded } = await load({ columns: ["id long, text string, day date, days list<date>"] }, rows);
    expect(loaded.map(({ metadata }) => metadata)).toEqual(rows.map(({ id, day, days }) => ({ id, day, days })));
  });

  it("are keyed by the table's identifier, and never by a part of it", async () => {
    const columns = ["id long not null, sku string not null, text string"];
    const rows = ["a", "b"].map((sku) => ({ id: 1, sku, text: "same" }));
    expect((await load({ columns, identifiers: ["sku"] }, rows)).loaded.map(({ key }) => key)).toEqual(["a", "b"]);
    expect((await load({ columns, identifiers: ["id", "sku"] }, rows)).loaded).toHaveLength(2);
  });

  it("need no vector if a model can make one, and may have a zero one outside cosine", async () => {
    const columns = ["id long, text string, vector list<float>"];
    const rows = [[0, 0], null, [1]].map((vector, id) => ({ id, text: "words", vector }));
    const { input, loaded } = await load({ columns }, rows, { metric: "euclidean", model: "any" });
    expect(loaded.map(({ key, vector }) => [key, vector?.length])).toEqual([
      ["0", 2],
      ["1", undefined],
    ]);
    expect([...input.unfit.keys()]).toEqual(["a vector of another length"]);
    await expect(load({ columns }, rows.slice(0, 1))).rejects.toThrow(
      /no row has a usable vector of 2 dimensions; .*row 1 has a zero vector/,
    );
  });
});

describe("a path", () => {
  const metadata = stringifyJson(tableMetadata("s3://old/t", 7n));

  it("is refused as files if it holds a table, or lies within one", async () => {
    const folder = folderWith({
      "lake/t/metadata/v1.metadata.json": metadata,
      "lake/t/data/a.parquet": "",
      "delta/t/_delta_log/0.json": "",
    });
    await expect(findSource(join(folder, "lake"))).rejects.toThrow(`${folder}/lake/t is a table of Iceberg`);
    await expect(findSource(join(folder, "delta"))).rejects.toThrow("is a table of Delta Lake");
    await expect(findSource(join(folder, "lake/t/data"))).rejects.toThrow(
      `may hold deleted rows; give ${folder}/lake/t`,
    );
    expect((await findSource(join(folder, "lake/t/data/a.parquet"))).files).toHaveLength(1);
  });

  it("is a table only if it has a table's metadata, under any name", async () => {
    const row = '{"location": "Oslo", "text": "a row"}';
    const folder = folderWith({
      "saved.json": metadata,
      "rows.metadata.json": row,
      "metadata/report.pdf.metadata.json": row,
    });
    const snapshotOf = async (name: string): Promise<string | undefined> =>
      (await openUserTable(join(folder, name), {}))?.table.snapshotId;
    expect(await Promise.all(["saved.json", "rows.metadata.json", ".", "none"].map(snapshotOf))).toEqual([
      "7",
      undefined,
      undefined,
      undefined,
    ]);
  });
});
