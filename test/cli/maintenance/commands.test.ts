import { expect, it, vi } from "vitest";
import { buildProgram } from "../../../src/cli/program.js";
import { testServer } from "../../support/servers.js";
import { NAME, range, rowOf } from "../../tables/maintenance/test-lake.js";

const TABLE = "lake/sales.orders";

async function served() {
  const { engine, url } = await testServer();
  const { tables } = engine.lakehouse;
  await tables.create({ ...NAME, columns: ["id int, part int, note string"] });
  for (const i of range(0, 5)) await tables.append({ ...NAME, rows: range(4 * i, 4 * i + 4).map(rowOf) });
  await tables.deleteRows({ ...NAME, where: "id = 3" });
  const serac = async (...args: string[]) => {
    const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
    try {
      await buildProgram().parseAsync(["table", ...args, "--endpoint", url], { from: "user" });
      return write.mock.calls.map(([text]) => text).join("");
    } finally {
      write.mockRestore();
    }
  };
  return { serac, url, lakehouse: engine.lakehouse };
}

it("shows a table's health, says what maintenance would do, and does it", async () => {
  const { serac, lakehouse } = await served();
  const before = await serac("health", TABLE);
  expect(before).toMatch(/5 files, .* 5 small for a target of 128.0 MiB/);
  expect(before).toContain("1 file, about 5.0% of 20 stored rows");
  expect(before).toMatch(/^compaction +never run$/m);
  expect(await serac("maintain", TABLE, "--dry-run")).toMatch(/would rewrite 5 data files .* and 1 delete file/);
  expect(await serac("health", TABLE)).toBe(before);

  expect(await serac("maintain", TABLE)).toMatch(/rewrote 5 data files .* into 1 file/);
  expect(JSON.parse(await serac("health", TABLE, "--json"))).toMatchObject({
    ...{ dataFiles: 1, deleteFiles: 0, storedRows: 19, manifests: 1, backlogFiles: 0, keepsUp: true },
    jobs: { compaction: { state: "successful" }, orphanCleanup: { state: "successful" } },
  });

  const { files, metadata } = await lakehouse.catalog.loadTable({
    bucket: "lake",
    namespace: ["sales"],
    name: "orders",
  });
  await files.delete(metadata.snapshots[0]["manifest-list"]);
  await expect(serac("maintain", TABLE, "--job", "orphans,expiry")).rejects.toThrow("these jobs failed: orphans");
});

it("sets maintenance for a bucket and for a table, and refuses what is unsafe", async () => {
  const { serac, url } = await served();
  await serac("maintenance", "lake", "--disable", "orphans", "--snapshot-age", "7d");
  await serac("maintenance", TABLE, "--target-file-size", "64MiB");
  const shown = await serac("maintenance", TABLE, "--min-snapshots", "3");
  expect(shown).toMatch(/files of 64.0 MiB[^]*for 168 hours, at least 3\norphans +off/);
  expect(await serac("maintain", TABLE, "--dry-run")).toMatch(/orphans +skipped: it is turned off/);

  await expect(serac("maintenance", TABLE, "--orphan-age", "2h")).rejects.toThrow("at least 24");
  await expect(serac("maintain", TABLE, "--orphan-age", "2h")).rejects.toThrow("at least 24");
  await expect(serac("health", "lake/sales.nothing")).rejects.toMatchObject({ code: "not_found" });
  const body = JSON.stringify({ compaction: { targetSize: 1 } });
  const headers = { "content-type": "application/json" };
  const reply = await fetch(`${url}/v1/tables/${TABLE}/maintenance`, { method: "POST", headers, body });
  expect([reply.status, await reply.text()]).toEqual([400, expect.stringContaining("targetSize")]);
  expect(await serac("maintenance", TABLE)).toBe(shown);
  expect(JSON.parse(await serac("maintenance", TABLE, "--reset", "--json")).overrides).toEqual({});
});
