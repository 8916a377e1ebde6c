import { describe, expect, it } from "vitest";
import { type DataFile, FileContent } from "../../../src/tables/manifest.js";
import { DeleteIndex } from "../../../src/tables/scan/delete-index.js";
import type { IcebergTask, TableFile } from "../../../src/tables/scan/iceberg-task.js";
import { readTask } from "../../../src/tables/scan/read-task.js";
import { BuiltTable, entryOf, field, firstColumnOf, struct, vectorBlobOf } from "./built-table.js";
import { DELETE_CASES, FIELDS, ID } from "./delete-cases.js";

const listed = (file: DataFile, sequence: number, specId = 0): TableFile => ({
  entry: entryOf(file, sequence),
  specId,
  manifestPath: "m",
});

async function positionsOf(table: BuiltTable, task: IcebergTask): Promise<number[]> {
  const found: number[] = [];
  for await (const { positions } of readTask({ read: table.files.read }, table.metadata, task, []))
    found.push(...positions);
  return found;
}

describe("deletes", () => {
  it.each(DELETE_CASES)("$name", async ({ build, live }) => {
    const table = new BuiltTable(FIELDS);
    await build(table);
    expect(await firstColumnOf(table.pin())).toEqual(live);
  });

  it("take a field of a null struct for null", async () => {
    const nested = field(2, "nested", struct(field(3, "key", "long")));
    const table = new BuiltTable([ID, nested]);
    await table.commit(
      await table.data([
        [1, null],
        [2, [null]],
        [3, [0n]],
      ]),
    );
    await table.commit(await table.equalityDeletes([nested], [[[null]]], { listed: { equality_ids: [3] } }));
    expect(await firstColumnOf(table.pin())).toEqual([3]);
  });

  it("apply to a task that was copied for a worker, also when no column is read", async () => {
    const table = new BuiltTable([ID]).partitionBy([ID.id, "bucket[1]"]);
    const data = await table.data([[1], [2], [3], [4]], { partition: [0] });
    await table.commit(data);
    await table.commit(
      await table.positionDeletes(
        [
          [data, 0],
          [data, 99],
        ],
        { partition: [0] },
      ),
      await table.equalityDeletes([ID], [[3]], { partition: [0] }),
    );
    const [task] = (await table.pin().plan()).tasks;
    expect(await positionsOf(table, structuredClone(task!))).toEqual([1, 3]);
  });

  it("change the id of only those files whose rows they can reach, whatever the filter", async () => {
    const table = new BuiltTable([ID]);
    await table.commit(await table.data([[1], [5]]), await table.data([[11], [15]]));
    const ids = async (): Promise<string[]> => (await table.pin().plan()).tasks.map((task) => task.deletesId);
    expect(await ids()).toEqual(["", ""]);
    await table.commit(await table.equalityDeletes([ID], [[5]]));
    const [first] = await ids();
    expect(await ids()).toEqual([expect.stringMatching(/^.{16}$/), ""]);
    const { tasks } = await table.pin().plan({ kind: "in", fieldId: ID.id, values: [1] });
    expect(tasks.map((task) => task.deletesId)).toEqual([first]);
    await table.commit(await table.equalityDeletes([ID], [[1]]));
    expect((await ids())[0]).not.toBe(first);
  });

  it("are read once for all the files that they apply to", async () => {
    const table = new BuiltTable([ID]);
    const [a, b] = [await table.data([[1], [4]]), await table.data([[2], [3], [5]])];
    await table.commit(a, b);
    const deletes = [
      await table.positionDeletes([
        [a, 0],
        [b, 0],
      ]),
      await table.equalityDeletes([ID], [[3]]),
    ];
    await table.commit(...deletes);
    expect(await firstColumnOf(table.pin())).toEqual([4, 5]);
    for (const { file } of deletes) expect(table.reads.filter(({ path }) => path === file.file_path)).toHaveLength(1);
  });

  it.each<[string, Partial<DataFile>, string, string]>([
    ["lacks its column", { equality_ids: [2] }, "corrupt", 'lacks the required column "key"'],
    ["names no column", { equality_ids: [] }, "corrupt", "no columns to compare"],
    ["names a column that never was", { equality_ids: [77] }, "unsupported", "field id 77"],
    ["is in Avro", { file_format: "avro" }, "unsupported", "AVRO format"],
  ])("fail the read if their file %s", async (_, said, code, words) => {
    const table = new BuiltTable(FIELDS);
    await table.commit(await table.data([[1]]));
    const deletes = await table.equalityDeletes([ID], [[1]], { listed: said });
    await table.commit(deletes);
    const reading = firstColumnOf(table.pin());
    await expect(reading).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
    await expect(reading).rejects.toThrow(deletes.file.file_path);
  });
});

describe("a deletion vector", () => {
  async function withVector(blob: Buffer): Promise<{ table: BuiltTable; task: IcebergTask; vector: TableFile }> {
    const table = new BuiltTable([ID]);
    const data = await table.data([[0], [1], [2], [3], [4]]);
    await table.commit(data);
    const path = `${table.location}/data/vectors.puffin`;
    await table.files.write(path, Buffer.concat([Buffer.from("PFA1"), blob, Buffer.from("PFA1")]));
    const place = { file_path: path, file_format: "puffin", content_offset: 4, content_size_in_bytes: blob.length };
    const aim = { content: FileContent.positionDeletes, referenced_data_file: data.file.file_path, record_count: 2 };
    const vector = listed({ ...data.file, ...place, ...aim }, 3);
    const others = [await table.positionDeletes([[data, 0]]), await table.equalityDeletes([ID], [[4]])];
    const [task] = (await table.pin().plan()).tasks;
    const deletes = new DeleteIndex(table.metadata, [...others.map(({ file }) => listed(file, 2)), vector]).deletesOf(
      task!,
    );
    return { table, task: { ...task!, deletes }, vector };
  }

  it("takes the place of position delete files, and not of equality deletes", async () => {
    const { table, task } = await withVector(vectorBlobOf([1, 3]));
    expect(await positionsOf(table, task)).toEqual([0, 2]);
  });

  it("is corrupt if any bit of it is flipped, or if it has other rows than its manifest says", async () => {
    const good = vectorBlobOf([1, 3]);
    const flipped = [...good.keys()].map((at) => Buffer.from(good).fill(good[at]! ^ 1, at, at + 1));
    const { table, task, vector } = await withVector(good);
    const objectKey = vector.entry.data_file.file_path;
    for (const blob of [...flipped, good.subarray(0, 9)]) {
      await table.files.write(objectKey, Buffer.concat([Buffer.from("PFA1"), blob]));
      await expect(positionsOf(table, task)).rejects.toMatchObject({ code: "corrupt", objectKey });
    }
    const short = await withVector(vectorBlobOf([1]));
    await expect(positionsOf(short.table, short.task)).rejects.toThrow("has 1 of its 2 positions");
  });

  it("is the only one for its file", async () => {
    const { table, task, vector } = await withVector(vectorBlobOf([1, 3]));
    expect(() => new DeleteIndex(table.metadata, [vector, vector]).deletesOf(task)).toThrow("has 2 deletion vectors");
  });
});

describe("the index of deletes", () => {
  it("looks at each delete file a few times, however many data files there are", async () => {
    const table = new BuiltTable([ID]).partitionBy([ID.id, "identity"]);
    const { file } = await table.data([[1]], { partition: [1] });
    const dataFiles = Array.from({ length: 2000 }, (_, i) => ({
      ...file,
      file_path: `f${i}`,
      partition: { p1000: i % 1000 },
    }));
    let looks = 0;
    const deletes = dataFiles.map((data): TableFile => {
      const { entry } = listed(
        { ...data, content: FileContent.positionDeletes, referenced_data_file: data.file_path },
        2,
      );
      return {
        get entry() {
          return (looks++, entry);
        },
        specId: 1,
        manifestPath: "m",
      };
    });
    const index = new DeleteIndex(table.metadata, deletes);
    expect(dataFiles.every((data, i) => index.deletesOf(listed(data, 1, 1)).every((one) => one === deletes[i]))).toBe(
      true,
    );
    expect(index.deletesOf(listed(dataFiles[7]!, 1, 1))).toHaveLength(1);
    expect(looks).toBeLessThan(10 * deletes.length);
  });
});
