import { describe, expect, it, vi } from "vitest";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { reachableKeys, stageRemoval } from "../../src/tables/table.js";
import { TestTable } from "./test-table.js";

describe("a tag", () => {
  it("keeps its snapshot's files through expiry, until it is removed", async () => {
    const table = await TestTable.create(new MemoryStore());
    const file = await table.append([{ key: "a" }]);
    await table.tag("v1", table.version.metadata["current-snapshot-id"]);
    await table.commit({ removedKeys: [file.key] });
    await table.expire(++table.nowMs);
    expect(await reachableKeys(table.context, table.version)).toContain(file.key);
    await table.tag("v1", undefined);
    await table.expire(++table.nowMs);
    expect(await reachableKeys(table.context, table.version)).not.toContain(file.key);
  });

  it("is not needed to keep a snapshot whose successor was purged for as long as any other", async () => {
    const table = await TestTable.create(new MemoryStore());
    const first = await table.commit({});
    const stillCurrentAtMs = (table.nowMs += 1000);
    table.nowMs += 1000;
    const [purged, current] = [await table.commit({}), await table.commit({})];
    await table.open(await stageRemoval(table.context, table.version, new Set([purged])));
    const ids = () => table.version.metadata.snapshots.map((snapshot) => snapshot["snapshot-id"]);
    await table.expire(stillCurrentAtMs);
    expect(ids()).toEqual([first, current]);
    await table.expire((table.nowMs += 1000));
    expect(ids()).toEqual([current]);
  });

  it.each(["constructor", "toJSON", "hasOwnProperty", "format-version", "0", 'é "🧊"'])(
    "named %s is set, moved and removed",
    async (name) => {
      const table = await TestTable.create(new MemoryStore());
      const [first, second] = [await table.commit({}), await table.commit({})];
      expect(table.version.metadata.refs[name]).toBeUndefined();
      await table.tag(name, second);
      await table.tag(name, first);
      const current = await table.commit({});
      const main = { "snapshot-id": current, type: "branch" };
      expect(table.version.metadata.refs[name]).toEqual({ "snapshot-id": first, type: "tag" });
      await table.tag(name, undefined);
      expect(Object.entries(table.version.metadata.refs)).toEqual([["main", main]]);
    },
  );

  it.each([
    ["main", undefined, "invalid", "is a branch"],
    ["__proto__", 1n, "invalid", "cannot be named"],
    ["", 1n, "invalid", "cannot be named"],
    ["\uD83E", 1n, "invalid", "cannot be named"],
    ["v1", 1n, "not_found", "no snapshot 1"],
    ["constructor", undefined, "not_found", "no tag"],
  ])("%j on snapshot %s is refused, and nothing is written", async (name, snapshotId, code, text) => {
    const table = await TestTable.create(new MemoryStore());
    const put = vi.spyOn(table.context.store, "put");
    await expect(table.tag(name, snapshotId)).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
    expect(put).not.toHaveBeenCalled();
  });
});
