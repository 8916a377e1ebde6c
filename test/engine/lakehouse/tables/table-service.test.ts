import { describe, expect, it, onTestFinished, vi } from "vitest";
import { checkBacklog } from "../../../../src/tables/write/commit-queue.js";
import { testEngine } from "../../../support/engines.js";
import { gate } from "../../watched-store.js";
import { beforeNextCommit, rowsOf, TABLE, testNode, testTable } from "./test-table.js";

describe("an append", () => {
  it("leaves no file if a late row breaks the schema, or a late file cannot be written", async () => {
    const node = await testTable({ properties: { "write.target-file-size-bytes": "400000" } });
    const before = await node.paths();
    const rows = Array.from({ length: 33_000 }, (_, id) => ({ id, region: crypto.randomUUID() }));
    const write = node.files.write.bind(node.files);
    const writes = vi.spyOn(node.files, "write");
    await expect(node.tables.append({ ...TABLE, rows: [...rows, { id: 1.5 }] })).rejects.toThrow(
      'row 33001, column "id", is 1.5',
    );
    expect(writes).not.toHaveBeenCalled();

    writes.mockImplementationOnce(write).mockRejectedValueOnce(new Error("no room"));
    await expect(node.tables.append({ ...TABLE, rows })).rejects.toThrow("no room");
    expect(await node.paths()).toEqual(before);
  });

  it("is refused, with no trace, while the table's commits have a long backlog or after a long wait", async () => {
    const node = await testTable();
    const { id } = (await node.load()).record;
    const { clock } = node.catalog.context.runtime;
    const now = vi.spyOn(clock, "now");
    onTestFinished(() => now.mockRestore());
    const pass = (ms: number) => now.mockReturnValue(clock.now() + ms);
    const [reached, passage] = [gate(), gate()];
    beforeNextCommit(node, () => (reached.open(), passage.opened));
    const first = node.append(1);
    await reached.opened;
    const waiting = node.append(2).catch((error) => error);
    const busy = { code: "unavailable", message: expect.stringContaining("more commits than it can take") };
    // It is in the queue once it would count as a backlog.
    const startMs = clock.now();
    const checkLater = () => {
      now.mockReturnValueOnce(startMs + 1e6);
      checkBacklog(node.catalog, id);
    };
    await vi.waitFor(() => expect(checkLater).toThrow(), { timeout: 60_000 });
    pass(11_000);
    await expect(node.append(3)).rejects.toMatchObject(busy);
    pass(20_000);
    passage.open();
    await first;
    expect(await waiting).toMatchObject(busy);
    await node.append(4);
    expect(await node.ids()).toEqual([1, 4]);
    expect((await node.paths()).filter((path) => path.endsWith(".parquet"))).toHaveLength(2);
  });

  it("refuses rows in very many partitions before it writes a file", async () => {
    const node = await testTable({ partitionBy: ["id"] });
    const writes = vi.spyOn(node.files, "write");
    await expect(node.append(...Array(20_001).keys())).rejects.toThrow("more than 20000 partitions");
    expect(writes).not.toHaveBeenCalled();
  });

  it("commits parts from any node as one snapshot, and each only once", async () => {
    const node = await testTable();
    const other = await testNode(node.store);
    const { part: first } = await other.tables.stagePart({ ...TABLE, rows: rowsOf(1, 2) });
    await node.tables.alter({ ...TABLE, partitionBy: ["region"] });
    const { part: second } = await node.tables.stagePart({ ...TABLE, rows: rowsOf(3, 4) });
    expect(await node.ids()).toEqual([]);

    const request = { ...TABLE, parts: [first, second] };
    beforeNextCommit(other, async () => {
      expect(await node.tables.append({ ...request, rows: rowsOf(5) })).toMatchObject({ appended: 5, files: 4 });
    });
    await expect(other.tables.append(request)).rejects.toThrow(`part "${first}" was appended already`);
    expect(await node.ids({ where: "region = 'odd'" })).toEqual([1, 3, 5]);
    expect((await node.tables.history(TABLE)).snapshots).toHaveLength(1);
    await expect(node.tables.append({ ...TABLE, parts: ["../x"] })).rejects.toThrow("is not the name of a part");
    const unknown = "01900000-0000-7000-8000-000000000000";
    await expect(node.tables.append({ ...TABLE, parts: [unknown] })).rejects.toMatchObject({ code: "not_found" });
  });

  it("keeps its values in their columns if the schema changes under it", async () => {
    const node = await testTable();
    const rival = await testNode(node.store);
    const columns = [
      { action: "rename", column: "region", to: "parity" },
      { action: "add", column: "region", type: "int" },
    ] as const;
    beforeNextCommit(node, () => rival.tables.alter({ ...TABLE, columns, partitionBy: ["region"] }));
    await node.append(1);
    expect((await node.tables.scan(TABLE)).rows).toEqual([{ id: 1, parity: "odd", region: null }]);
  });
});

describe("a delete", () => {
  it("drops the files of which no row is left, and writes position deletes for the others", async () => {
    const node = await testTable({ partitionBy: ["region"] });
    await node.append(1, 2, 3, 4, 5);
    expect(await node.deleteWhere("region = 'even' OR id = 3")).toMatchObject({
      deleted: 3,
      droppedFiles: 1,
      deleteFiles: 1,
    });
    expect(await node.deleteWhere("id = 3")).toEqual({ deleted: 0, droppedFiles: 0, deleteFiles: 0 });
    expect(await node.ids()).toEqual([1, 5]);
    expect(await node.deleteWhere("true")).toMatchObject({ deleted: 2, droppedFiles: 1, deleteFiles: 0 });
    const { summary } = (await node.tables.describe(TABLE)).snapshot!;
    expect(summary).toMatchObject({ "total-data-files": "0", "total-delete-files": "0", "total-files-size": "0" });
  });

  it("spares a row whose condition is null, and the row groups that it does not read", async () => {
    const node = await testTable({ properties: { "write.target-file-size-bytes": "3000" } });
    await node.tables.append({ ...TABLE, rows: Array.from({ length: 300 }, (_, id) => ({ id })) });
    expect(await node.deleteWhere("region <> 'x'")).toMatchObject({ deleted: 0 });
    expect(await node.deleteWhere("id >= 94")).toMatchObject({ deleted: 206, deleteFiles: 1 });
    expect(await node.ids()).toHaveLength(94);
  });

  it("takes in what is committed under it, and reads no file twice for that", async () => {
    const node = await testTable();
    await node.append(1, 2, 3);
    const rival = await testNode(node.store);
    beforeNextCommit(node, () => rival.append(5, 6));
    const writes = vi.spyOn(node.files, "write");
    expect(await node.deleteWhere("region = 'odd'")).toMatchObject({ deleted: 3, deleteFiles: 2 });
    expect(writes.mock.calls.filter(([path]) => path.includes("-deletes"))).toHaveLength(2);
    expect(await node.ids()).toEqual([2, 6]);
  });

  it("counts no row that a rival deleted first", async () => {
    const node = await testTable();
    await node.append(1, 2, 3);
    const rival = await testNode(node.store);
    beforeNextCommit(node, () => rival.deleteWhere("id <= 2"));
    expect(await node.deleteWhere("id >= 2")).toMatchObject({ deleted: 1, droppedFiles: 1 });
    expect(await node.ids()).toEqual([]);
  });

  it("works on files from before a partition column was widened, and before the partitioning changed", async () => {
    const node = await testTable({ partitionBy: ["truncate(10, id)"] });
    await node.append(1, 2, 11);
    await node.tables.alter({
      ...TABLE,
      columns: [{ action: "widen", column: "id", type: "long" }],
      partitionBy: ["region"],
    });
    await node.append(12, 14);
    await node.deleteWhere("id IN (2, 11, 12)");
    expect(await node.ids()).toEqual([1, 14]);
  });

  it("runs its subquery again if that table is its own, and has changed", async () => {
    const node = await testTable();
    await node.append(1, 2);
    const rival = await testNode(node.store);
    await node.tables.alter({ ...TABLE, columns: [{ action: "rename", column: "region", to: "parity" }] });
    beforeNextCommit(node, () => rival.tables.append({ ...TABLE, rows: [{ id: 7, parity: "odd" }] }));
    const { tables } = await node.deleteWhere("parity IN (SELECT parity FROM shop.orders WHERE id = 7 OR id = 2)");
    expect(tables).toEqual({ "lake/shop.orders": (await node.tables.describe(TABLE)).snapshot!.parentId });
    expect(await node.ids()).toEqual([]);
  });

  it("names a missing file, and leaves the table as it was", async () => {
    const node = await testTable();
    await node.append(1, 2);
    await node.append(3, 4);
    const lost = (await node.paths()).find((path) => path.endsWith(".parquet"))!;
    await node.files.delete(lost);
    const before = await node.paths();
    await expect(node.deleteWhere("region = 'odd'")).rejects.toMatchObject({ code: "corrupt", objectKey: lost });
    expect(await node.paths()).toEqual(before);
  });
});

describe("a scan", () => {
  it("pages through one snapshot and one schema, on any node, whatever is committed meanwhile", async () => {
    const node = await testTable({ partitionBy: ["region"] });
    await node.append(1, 2, 3, 4, 5, 6, 7);
    await node.tables.alter({ ...TABLE, columns: [{ action: "rename", column: "id", to: "n" }] });
    const request = { ...TABLE, where: "n > :least", params: { least: 1 }, select: ["n"], limit: 2 };
    const pages = [await node.tables.scan(request)];
    await node.deleteWhere("true");
    await node.tables.alter({ ...TABLE, columns: [{ action: "rename", column: "n", to: "m" }] });
    const other = await testNode(node.store);
    for (let cursor; (cursor = pages.at(-1)!.nextCursor);) pages.push(await other.tables.scan({ ...request, cursor }));
    expect(pages.map(({ rows }) => rows.length)).toEqual([2, 2, 2]);
    expect(pages.flatMap(({ rows }) => rows.map(({ n }) => n)).sort()).toEqual([2, 3, 4, 5, 6, 7]);

    const cursor = pages[0].nextCursor!;
    await expect(node.tables.scan({ ...request, cursor, params: { least: 2 } })).rejects.toThrow("another scan");
    await expect(node.tables.scan({ ...request, cursor: cursor.slice(5) })).rejects.toThrow("the cursor is damaged");
  });

  it("explains how little it read", async () => {
    const node = await testTable({ partitionBy: ["truncate(10, id)"] });
    for (const id of [1, 11, 21]) await node.append(id, id + 1);
    expect((await node.tables.scan({ ...TABLE, where: "id = 12", explain: true })).plan).toMatchObject({
      manifests: { total: 3, read: 1 },
      files: { total: 3, read: 1 },
    });
  });
});

describe("history", () => {
  it("is read by tag, id and time, and a rollback can be undone", async () => {
    const node = await testTable();
    await expect(node.tables.setRef("tag", { ...TABLE, name: "v1" })).rejects.toThrow("no snapshot yet");
    const { snapshot: first } = await node.append(1);
    const { snapshot: tagged } = await node.tables.setRef("tag", { ...TABLE, name: "v1" });
    const { snapshot: second } = await node.append(2);
    for (const asOf of ["v1", first, tagged.timestamp]) expect(await node.ids({ asOf })).toEqual([1]);

    expect(await node.tables.rollBack({ ...TABLE, ref: "v1" })).toMatchObject({
      snapshot: { id: first },
      previous: second,
    });
    const { snapshot: third } = await node.append(3);
    expect(await node.ids()).toEqual([1, 3]);
    expect((await node.tables.history(TABLE)).snapshots).toMatchObject([
      { id: first, tags: ["v1"], isAncestor: true, operation: "append" },
      { id: second, isAncestor: false },
      { id: third, parentId: first, branches: ["main"], isAncestor: true },
    ]);
    await node.tables.rollBack({ ...TABLE, snapshot: second });
    expect(await node.ids()).toEqual([1, 2]);
  });

  it("moves a tag only when told to, and writes to branches alone", async () => {
    const { tables, append, ids } = await testTable();
    await append(1);
    const ref = { ...TABLE, name: "constructor" };
    await tables.setRef("tag", ref);
    await tables.setRef("branch", { ...TABLE, name: "audit" });
    await append(2);
    await expect(tables.setRef("tag", ref)).rejects.toMatchObject({ code: "conflict" });
    await expect(tables.setRef("branch", { ...ref, replace: true })).rejects.toMatchObject({ code: "conflict" });
    await tables.setRef("tag", { ...ref, replace: true });
    expect(await ids({ ref: ref.name })).toEqual([1, 2]);
    await expect(tables.append({ ...TABLE, rows: [], branch: ref.name })).rejects.toThrow("is a tag");
    await expect(tables.append({ ...TABLE, rows: [], branch: "absent" })).rejects.toThrow("no branch");
    await tables.deleteRows({ ...TABLE, where: "true", branch: "audit" });
    expect([await ids({ ref: "audit" }), await ids()]).toEqual([[], [1, 2]]);
    await expect(tables.removeRef("branch", ref)).rejects.toMatchObject({ code: "not_found" });
    await tables.removeRef("tag", ref);
    expect((await tables.describe(TABLE)).refs.map(({ name }) => name).sort()).toEqual(["audit", "main"]);
  });
});

it("gives two nodes' new columns ids of their own", async () => {
  const node = await testTable();
  const rival = await testNode(node.store);
  const add = (column: string) => ({ ...TABLE, columns: [{ action: "add", column, type: "int" } as const] });
  beforeNextCommit(node, () => rival.tables.alter(add("a")));
  expect((await node.tables.alter(add("b"))).columns.slice(2)).toMatchObject([
    { id: 3, name: "a" },
    { id: 4, name: "b" },
  ]);
});

it("writes to a table of version 1 once it is upgraded as the refusal says", async () => {
  const node = await testTable({ properties: { "format-version": "1" } });
  await expect(node.append(1)).rejects.toMatchObject({ code: "unsupported" });
  await expect(node.deleteWhere("true")).rejects.toMatchObject({ code: "unsupported" });
  await node.tables.alter({ ...TABLE, set: { "format-version": "2" } });
  await node.append(1);
  expect(await node.ids()).toEqual([1]);
});

it("names the nearest table to a missing one, or the missing bucket", async () => {
  const { tables } = await testTable();
  await tables.create({ bucket: "lake", table: "crm.eu.customers", columns: ["id int"] });
  const describing = (bucket: string, table: string) => expect(tables.describe({ bucket, table })).rejects;
  await describing("lake", "Shop.Order").toThrow('does not exist; the nearest name is "shop.orders"');
  await describing("lake", "crm.customers").toThrow('the nearest name is "crm.eu.customers"');
  await describing("lak", "shop.orders").toThrow('does not exist, nor does table bucket "lak"');
});

it("refuses to keep more snapshots at least than at most", async () => {
  const { tables, maintenance } = (await testEngine()).lakehouse;
  await tables.create({ ...TABLE, columns: ["id int"] });
  const before = await maintenance.configureBucket("lake", { snapshotExpiry: { maxSnapshotsToKeep: 2 } });
  await expect(maintenance.configureBucket("lake", { snapshotExpiry: { minSnapshotsToKeep: 10 } })).rejects.toThrow(
    '"minSnapshotsToKeep" is 10, which is above "maxSnapshotsToKeep", 2',
  );
  expect(await maintenance.configureBucket("lake")).toEqual(before);
});
