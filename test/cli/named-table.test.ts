import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { namedTableOf } from "../../src/cli/named-table.js";
import type { Engine } from "../../src/engine/engine.js";
import { testEngine, testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { runSerac } from "./run-serac.js";

const TABLE = { bucket: "lake", table: "sales.photos" };
const LOADED = "Loaded 2 rows into shop/photos, which now has 2 rows.\n";

async function fill({ lakehouse: { tables } }: Engine): Promise<void> {
  await tables.create({ ...TABLE, columns: ["id long, embedding list<float>"] });
  await tables.append({ ...TABLE, rows: [1, 2, 3].map((id) => ({ id, embedding: [id, 1] })) });
  await tables.deleteRows({ ...TABLE, where: "id = 2" });
}

function ingest(cwd: string, table: string, ...flags: string[]) {
  return runSerac(["ingest", table, "--index", "shop/photos", "--cache-folder", "cache", ...flags], { cwd });
}

it("copies a table of the store's catalog into an index", async () => {
  const cwd = testFolder();
  await fill(await testEngine({ store: join(cwd, "data") }));
  expect(await ingest(cwd, "lake/sales.photos", "--store", "data")).toMatchObject({ code: 0, stdout: LOADED });
});

it("copies a table of a server, and one of another catalog", async () => {
  const { engine, url } = await testServer();
  await fill(engine);
  const cwd = testFolder();
  writeFileSync(
    join(cwd, "c.json"),
    JSON.stringify({ catalogs: { far: { url: `${url}/iceberg`, warehouse: "lake" } } }),
  );
  const [own, other, mistyped] = await Promise.all([
    ingest(cwd, "lake/sales.photos", "--endpoint", url),
    ingest(cwd, "far:sales.photos", "--catalogs", "c.json", "--store", "data"),
    ingest(cwd, "lake/sales.fotos", "--endpoint", url),
  ]);
  expect([own.stdout, other.stdout]).toEqual([LOADED, LOADED]);
  expect(mistyped.stderr).toMatch(
    /^error: cannot read lake\/sales.fotos: there is no such file or folder, and .*fotos/,
  );
});

it.each(["src/cli/main.ts", "docs/cli.md", "exports/orders.csv", "My Files/a.b", "./a.b", "s3://lake/a.b", "orders"])(
  "takes %s for a path",
  async (path) => expect(await namedTableOf(path)).toBeUndefined(),
);
