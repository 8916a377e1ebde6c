import { existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it, vi } from "vitest";
import { buildProgram } from "../../../src/cli/program.js";
import { testFolder } from "../../support/engines.js";
import { testServer } from "../../support/servers.js";

const TABLE = "lake/shop.orders";

/** Runs `serac table` in this process. */
function commandOn(place: string[]) {
  return async (...args: string[]) => {
    const printed = { stdout: "", stderr: "" };
    const spies = (["stdout", "stderr"] as const).map((stream) =>
      vi.spyOn(process[stream], "write").mockImplementation((text, done: unknown) => {
        printed[stream] += text;
        if (typeof done === "function") done();
        return true;
      }),
    );
    try {
      await buildProgram().parseAsync(["table", ...args, ...place], { from: "user" });
    } finally {
      for (const spy of spies) spy.mockRestore();
    }
    return printed;
  };
}

function fileOf(name: string, content: string): string {
  const path = join(testFolder(), name);
  writeFileSync(path, content);
  return path;
}

it.each(["a store", "a server"])("takes a table through its life on %s", async (place) => {
  const table = commandOn(
    place === "a store"
      ? ["--store", testFolder(), "--cache-folder", testFolder()]
      : ["--endpoint", (await testServer()).url],
  );
  const out = async (...args: string[]) => (await table(...args)).stdout;
  await out("create", TABLE, "--columns", "id int not null, note string", "--partition-by", "truncate(2, id)");
  const files = [fileOf("a.csv", "id,note\n1,one\n2,two\n"), fileOf("b.jsonl", '{"id":3,"note":"\\u001b[2J"}\n')];
  expect(await out("append", TABLE, ...files)).toMatch(/^Appended 3 rows to lake\/shop.orders, in snapshot \d+\.\n$/);
  await out("tag", TABLE, "loaded");
  expect(await out("delete", TABLE, "--where", "id <= :n", "--param", "n:=2")).toContain("Deleted 2 rows");

  const changes = ["--rename", "note=text", "--add", "note list<int>", "--widen", "id:long"];
  const description = await out("alter", TABLE, ...changes, "--unpartitioned", "--set", "owner=a=b");
  expect(description).toMatch(/^id +long not null\ntext +string\nnote +list<int>\n/m);
  expect(description).toMatch(/^property: +owner=a=b$/m);
  expect(description).not.toContain("partitioned by");
  expect(await out("scan", TABLE, "--explain")).toMatch(/^1 +3 +\\u001b\[2J\n\nRead \d of \d manifests, 1 of 1 file/m);

  expect(await out("rollback", TABLE, "--to", "loaded")).toMatch(/To undo this, roll back to \d+/);
  expect(await out("history", TABLE)).toMatch(/delete +1 +1 +\(not on main\)\n.* append +3 +main, loaded\n$/);
  const lines = (await out("scan", TABLE, "--jsonl", "--select", "id")).trim().split("\n");
  expect(lines.sort()).toEqual(['{"id":1}', '{"id":2}', '{"id":3}']);
  expect((await table("scan", TABLE, "--limit", "1")).stderr).toContain("More rows follow");
  expect(await out("list")).toContain(TABLE);
  await out("drop", TABLE);
  expect(JSON.parse(await out("list", "lake", "--json"))).toEqual({ tables: [] });
});

it("tells a writer that it was slowed, and why", async () => {
  const { url, engine } = await testServer();
  const table = commandOn(["--endpoint", url]);
  await table("create", TABLE, "--columns", "id int");
  engine.lakehouse.catalog.throttle = async () => ({ delayMs: 1, warning: "compaction is behind" });
  expect((await table("append", TABLE, fileOf("a.csv", "id\n1\n"))).stderr).toBe("warning: compaction is behind\n");
  expect((await table("delete", TABLE, "--where", "true")).stderr).toBe("warning: compaction is behind\n");
});

it("takes lists with commas, as --columns does", async () => {
  const table = commandOn(["--endpoint", (await testServer()).url]);
  const columns = 'id long not null, at date not null, "a,b" int, c int';
  await table(
    "create",
    TABLE,
    "--columns",
    columns,
    "--identifier",
    "id, at",
    "--partition-by",
    "bucket(4, id),day(at)",
  );
  const changes = ["--add", "m map<string, int>, d decimal(9, 2)", "--drop", '"a,b",c', "--json"];
  expect(JSON.parse((await table("alter", TABLE, ...changes)).stdout)).toMatchObject({
    columns: ["id", "at", "m", "d"].map((name) => ({ name })),
    identifiers: ["id", "at"],
    partitionBy: ["bucket(4, id)", "day(at)"],
  });
});

it("does not take another bucket for part of a new name, nor a file twice", async () => {
  const table = commandOn(["--endpoint", (await testServer()).url]);
  await table("create", TABLE, "--columns", "id int");
  const file = fileOf("a.csv", "id\n1\n");
  await expect(table("append", TABLE, dirname(file), file)).rejects.toThrow("is given twice");
  await expect(table("rename", TABLE, "other/shop.orders")).rejects.toThrow('cannot move to the bucket "other"');
  expect((await table("rename", TABLE, "lake/shop.old")).stdout).toContain("is now lake/shop.old.");
  expect((await table("rename", "lake/shop.old", 'shop."a/b"')).stdout).toContain('is now lake/shop."a/b".');
  expect((await table("list", "lake/")).stdout).toContain("a/b");
});

it("makes no store for a table that it refuses", async () => {
  const store = join(testFolder(), "data");
  const table = commandOn(["--store", store]);
  await expect(table("create", TABLE, "--columns", "id lng")).rejects.toThrow('needs a type at "lng"');
  await expect(table("create", "Lake/shop.orders", "--columns", "id long")).rejects.toThrow("cannot name");
  await expect(table("maintenance", TABLE, "--target-file-size", "1GiB")).rejects.toThrow("at most 512, not 1024");
  await expect(table("maintenance", TABLE, "--target-file-size", "256")).rejects.toThrow("with its unit");
  expect(existsSync(store)).toBe(false);
});
