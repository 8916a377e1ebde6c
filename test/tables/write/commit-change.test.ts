import { describe, expect, it, vi } from "vitest";
import { SeracError } from "../../../src/base/errors.js";
import { systemRuntime } from "../../../src/base/runtime.js";
import { FileContent } from "../../../src/tables/manifest.js";
import { entriesOf, manifestsOf } from "../../../src/tables/open-table.js";
import { writeParquet } from "../../../src/tables/parquet/write-parquet.js";
import { pinIceberg } from "../../../src/tables/scan/pin-iceberg.js";
import { currentSchema, currentSnapshot } from "../../../src/tables/table-metadata.js";
import type { TableUpdate } from "../../../src/tables/updates/updates.js";
import type { Change } from "../../../src/tables/write/change.js";
import { commitChange } from "../../../src/tables/write/commit-change.js";
import { DataWriter } from "../../../src/tables/write/data-writer.js";
import { describeFile } from "../../../src/tables/describe-file.js";
import { writeManifest } from "../../../src/tables/write/write-manifest.js";
import {
  beforeNextCommit,
  TABLE,
  testNode,
  type TestNode,
  testTable,
} from "../../engine/lakehouse/tables/test-table.js";

async function commit(node: TestNode, change: Change) {
  return commitChange(node.catalog, (await node.load()).record, change);
}

async function readNow(node: TestNode) {
  const table = await node.load();
  const pinned = pinIceberg(table);
  const { tasks } = await pinned.plan();
  const files = tasks.map(({ specId, entry }) => ({ specId, file: entry.data_file }));
  return {
    pinned,
    tasks,
    files,
    basedOn: currentSnapshot(table.metadata)!,
    target: { ...table, runtime: systemRuntime },
  };
}

/** Copies the live rows of every file, as compaction does. */
async function rewriteOf(node: TestNode): Promise<Change> {
  const { pinned, tasks, files, basedOn, target } = await readNow(node);
  const writer = new DataWriter(target);
  for (const task of tasks) for await (const { columns } of pinned.read(task, [1, 2])) await writer.write(columns);
  const dataSequenceNumber = basedOn["sequence-number"];
  return { operation: "replace", dataSequenceNumber, added: await writer.finish(), removed: files };
}

async function deleteByEquality(node: TestNode, id: number) {
  const { files, metadata } = await node.load();
  const { bytes, metrics } = await writeParquet(1, [{ field: currentSchema(metadata).fields[0], values: [id] }]);
  const path = `${metadata.location}/data/equal-${id}.parquet`;
  await files.write(path, bytes);
  const file = { ...describeFile(path, {}, metrics), content: FileContent.equalityDeletes, equality_ids: [1] };
  await commit(node, { operation: "delete", added: [{ specId: 0, file }] });
}

describe("a rewrite", () => {
  it("commits on top of an append, and takes the deletes of its files with them", async () => {
    const node = await testTable();
    await node.append(1, 2, 3);
    await node.append(4);
    await node.deleteWhere("id = 2");
    const rewrite = await rewriteOf(node);
    const rival = await testNode(node.store);
    beforeNextCommit(node, async () => (await rival.append(5, 6), rival.deleteWhere("id = 6")));
    const { snapshot } = await commit(node, rewrite);
    expect(await node.ids()).toEqual([1, 3, 4, 5]);
    expect(snapshot!.summary).toMatchObject({
      operation: "replace",
      "deleted-data-files": "2",
      "removed-delete-files": "1",
      "total-data-files": "2",
      "total-delete-files": "1",
      "total-records": "5",
      "total-position-deletes": "1",
    });
    // The attempt that lost has left nothing.
    const lists = (await node.paths()).filter((path) => path.includes("/snap-"));
    expect(lists).toHaveLength((await node.load()).metadata.snapshots.length);
  });

  it("is refused if one of its files is dropped during its last attempt", async () => {
    const node = await testTable();
    await node.append(1, 2, 3);
    const rewrite = await rewriteOf(node);
    const rival = await testNode(node.store);
    beforeNextCommit(node, () => rival.deleteWhere("id < 9"));
    await expect(commit(node, rewrite)).rejects.toMatchObject({
      code: "conflict",
      message: expect.stringContaining("is no longer in it"),
    });
    expect(await node.ids()).toEqual([]);
  });

  it("stays under a later equality delete by keeping its sequence number", async () => {
    const node = await testTable();
    await node.append(1, 2, 3);
    const rewrite = await rewriteOf(node);
    await deleteByEquality(node, 2);
    await commit(node, rewrite);
    expect(await node.ids()).toEqual([1, 3]);
  });
});

it("does a delete by predicate again on the files that a rewrite has left", async () => {
  const node = await testTable();
  await node.append(1, 2, 3);
  const rival = await testNode(node.store);
  beforeNextCommit(node, async () => commit(rival, await rewriteOf(rival)));
  expect(await node.deleteWhere("id = 2")).toMatchObject({ deleted: 1 });
  expect(await node.ids()).toEqual([1, 3]);
  expect((await node.paths()).filter((path) => path.includes("-deletes"))).toHaveLength(1);
});

it("replaces manifests, keeps their entries' sequence numbers, and does so only once", async () => {
  const node = await testTable();
  await node.append(1);
  await node.append(2, 3);
  const { basedOn, target } = await readNow(node);
  const replaced = await manifestsOf(node.files, basedOn);
  const entries = (await Promise.all(replaced.map((manifest) => entriesOf(node.files, manifest)))).flat();
  const change: Change = {
    operation: "replace",
    manifests: { replaced, added: [await writeManifest(target, 0, entries)] },
  };
  await node.deleteWhere("id = 3");
  const { snapshot } = await commit(node, change);
  expect((await manifestsOf(node.files, snapshot!))[0]).toMatchObject({
    existing_files_count: 2,
    min_sequence_number: 1,
    sequence_number: 4,
    added_snapshot_id: snapshot!["snapshot-id"],
  });
  expect(await node.ids()).toEqual([1, 2]);
  await expect(commit(node, change)).rejects.toThrow("the manifest");
});

describe("an append", () => {
  it("writes three files beside the metadata, and reads no earlier manifest", async () => {
    const node = await testTable();
    for (const id of [1, 2, 3]) await node.append(id);
    const before = await node.paths();
    const read = vi.spyOn(node.files, "read");
    await node.append(4);
    expect(read.mock.calls.filter(([path]) => before.includes(path) && path.endsWith("-m0.avro"))).toEqual([]);
    expect(read).toHaveBeenCalled();
    expect(await node.paths()).toHaveLength(before.length + 4);
  });

  it("waits for its turn on one node, so that no attempt is wasted", async () => {
    const node = await testTable();
    const commits = vi.spyOn(node.catalog, "commit");
    await Promise.all([1, 2, 3, 4, 5, 6].map((id) => node.append(id)));
    expect(commits).toHaveBeenCalledTimes(6);
    expect(await node.ids()).toEqual([1, 2, 3, 4, 5, 6]);
  });

  it("is refused if the table is replaced meanwhile by one that would misread its rows", async () => {
    const node = await testTable();
    await node.append(1);
    const rival = await testNode(node.store);
    const { record, metadata } = await rival.load();
    const schema = currentSchema(metadata);
    const fields = schema.fields.map((field) => ({ ...field, type: "boolean" as const }));
    const updates: TableUpdate[] = [
      { action: "remove-snapshot-ref", "ref-name": "main" },
      { action: "add-schema", schema: { ...schema, fields } },
      { action: "set-current-schema", "schema-id": -1 },
    ];
    beforeNextCommit(node, () => rival.catalog.commit(record, { requirements: [], updates }));
    await expect(node.append(2)).rejects.toMatchObject({ code: "conflict", message: expect.stringMatching(/schema/) });
    expect(await node.ids()).toEqual([]);
  });

  it("takes a new sequence number after a commit to another branch", async () => {
    const node = await testTable();
    await node.append(1);
    await node.tables.setRef("branch", { ...TABLE, name: "audit" });
    const rival = await testNode(node.store);
    beforeNextCommit(node, () => rival.tables.append({ ...TABLE, branch: "audit", rows: [{ id: 2 }] }));
    await node.append(3);
    expect([await node.ids(), await node.ids({ ref: "audit" })]).toEqual([
      [1, 3],
      [1, 2],
    ]);
  });
});

describe("after an unknown outcome", () => {
  const lost = () => new SeracError("unknown_outcome", "the reply was lost");

  it.each(["landed", "did not land", "lost to a rival"])("a commit that %s is applied once", async (fate) => {
    const node = await testTable();
    const rival = await testNode(node.store);
    const real = node.catalog.commit.bind(node.catalog);
    vi.spyOn(node.catalog, "commit").mockImplementationOnce(async (...request) => {
      if (fate === "landed") await real(...request);
      if (fate !== "did not land") await rival.append(9);
      throw lost();
    });
    await node.append(1);
    expect(await node.ids()).toEqual(fate === "did not land" ? [1] : [1, 9]);
  });

  it.each(["append", "delete"])(
    "a write (%s) that stays in doubt deletes nothing, and can still land",
    async (kind) => {
      const node = await testTable();
      await node.append(1, 2);
      const commits = vi.spyOn(node.catalog, "commit").mockRejectedValue(lost());
      await expect(kind === "append" ? node.append(3) : node.deleteWhere("id = 2")).rejects.toMatchObject({
        code: "unknown_outcome",
        message: expect.stringMatching(/look for snapshot \d+/),
      });
      const [late] = commits.mock.calls;
      commits.mockRestore();
      await node.catalog.commit(...late);
      expect(await node.ids()).toEqual(kind === "append" ? [1, 2, 3] : [1]);
    },
  );
});

it("loses and doubles no row when nodes append, delete and rewrite at once", async () => {
  const first = await testTable({ partitionBy: ["region"] });
  await first.append(0);
  const write = async (start: number) => {
    const node = await testNode(first.store);
    for (let id = start; id < start + 9; id += 3) {
      await node.append(id, id + 1, id + 2);
      expect(await node.deleteWhere(`id = ${id}`)).toMatchObject({ deleted: 1 });
    }
  };
  const rewrite = async () => {
    for (let round = 0; round < 5; round++) {
      const rewriting = commitChange(first.catalog, (await first.load()).record, () => rewriteOf(first));
      await rewriting.catch((error) => expect(error.code).toBe("conflict"));
    }
  };
  await Promise.all([write(3), write(12), write(21), rewrite()]);
  expect(await first.ids()).toEqual([...Array(30).keys()].filter((id) => id === 0 || (id > 3 && id % 3 > 0)));
});
