import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { testEngine, testFolder } from "../../support/engines.js";
import { testServer } from "../../support/servers.js";
import { runSerac } from "../run-serac.js";

const TABLE = { bucket: "lake", table: "sales.photos" };
const COLUMNS = ["id string, v list<float>"];
const INDEX = ["--index", "shop/photos"];
const LINK = ["link", "lake/sales.photos", "--vector", "v", "--key", "id", ...INDEX];

describe("serac link", () => {
  it("fills an index in a store, and says what it skipped", async () => {
    const cwd = testFolder();
    const run = (args: string[]) => runSerac([...args, "--store", "data", "--cache-folder", "cache"], { cwd });
    expect(await run(LINK)).toMatchObject({ code: 1, stderr: expect.stringContaining("no Serac data") });
    expect(existsSync(join(cwd, "data"))).toBe(false);

    const engine = await testEngine({ store: join(cwd, "data") });
    const { tables } = engine.lakehouse;
    await tables.create({ ...TABLE, columns: COLUMNS });
    const rows = [{ id: "a", v: [1, 0] }, { id: "a", v: [0, 1] }, { id: "b\u001b[2J" }];
    const { snapshot } = await tables.append({ ...TABLE, rows });
    expect((await run([...LINK, "--no-wait"])).stderr).toContain('"serac link sync"');
    const { code, stdout, stderr } = await run(LINK);
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout.replace(/ of \d{4}-.*/, "").split("\n")).toEqual([
      "shop/photos follows lake/sales.photos",
      "State       synced",
      'Columns     vector "v", key "id"',
      `Synced      snapshot ${snapshot}`,
      "Rows        2",
      "Skipped     1 row: 1 null_vector",
      '            key "b\\u001b[2J": the vector is null',
      'Duplicates  1 row with the key of another, such as "a"',
      "",
    ]);
    expect(await engine.status({ bucket: "shop", index: "photos" })).toMatchObject({ rows: 2, unflushedChanges: 0 });
  });

  it("lists its commands if it is given none, and takes key columns with commas", async () => {
    const { engine, url } = await testServer();
    const cwd = testFolder();
    expect(await runSerac(["link"], { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining("status") });
    await engine.lakehouse.tables.create({ ...TABLE, columns: ["id string, part int, v list<float>"] });
    const flags = ["--key", "part,id", "--dimension", "2", "--endpoint", url];
    const { stdout } = await runSerac(["link", "lake/sales.photos", "--vector", "v", ...INDEX, ...flags], { cwd });
    expect(stdout).toContain('key "part" + "id"');
  });

  it("shows, syncs and ends a link on a server", async () => {
    const { engine, url } = await testServer();
    const cwd = testFolder();
    const run = async (...args: string[]) => (await runSerac([...args, ...INDEX, "--endpoint", url], { cwd })).stdout;
    const { tables, links } = engine.lakehouse;
    await tables.create({ ...TABLE, columns: COLUMNS });
    await tables.append({ ...TABLE, rows: [{ id: "a", v: [1, 0] }] });
    await run("link", "lake/sales.photos", "--vector", "v", "--no-key", "--no-wait");
    expect(await run("link", "status")).toMatch(
      /State +behind\n.*no key\nSynced +nothing yet\n.*\nLag +\d+ s, 1 file\n/,
    );
    expect(JSON.parse(await run("link", "sync", "--json"))).toMatchObject({ state: "synced", rows: 1 });
    expect(await run("unlink")).toBe("shop/photos follows no table now, and keeps its rows.\n");
    await expect(links.status({ bucket: "shop", index: "photos" })).rejects.toMatchObject({ code: "not_found" });
  });
});
