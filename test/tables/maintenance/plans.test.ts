import { describe, expect, it } from "vitest";
import { MIB } from "../../../src/base/bytes.js";
import { planCompaction } from "../../../src/tables/maintenance/compaction-plan.js";
import { currentManifests, type LiveFile } from "../../../src/tables/maintenance/inventory.js";
import { rewriteManifests } from "../../../src/tables/maintenance/rewrite-manifests.js";
import { inSortedRuns, type RowOrder, type Rows } from "../../../src/tables/maintenance/sorted-runs.js";
import { tupleOf } from "../../../src/tables/partition-tuple.js";
import { pinIceberg } from "../../../src/tables/scan/pin-iceberg.js";
import { boundSpecOf } from "../../../src/tables/table-metadata.js";
import { commitChange } from "../../../src/tables/write/commit-change.js";
import { describeFile } from "../../../src/tables/describe-file.js";
import { range, testLake } from "./test-lake.js";

let serial = 0;

function fileOf(bytes: number, recordCount = 1000, deletes: LiveFile[] = []): LiveFile {
  const data_file = describeFile(`file-${++serial}`, {}, { recordCount, fileSizeBytes: bytes, columns: [] });
  const entry = {
    status: 1,
    snapshot_id: 1n,
    sequence_number: serial,
    file_sequence_number: serial,
    data_file,
  } as const;
  return {
    specId: 0,
    entry,
    deletes,
    manifestPath: "",
    deletesId: "",
    path: data_file.file_path,
    sizeBytes: bytes,
    recordCount,
  };
}

async function planner() {
  const { metadata } = await (await testLake()).load();
  return (files: LiveFile[], quietThrough = -1) =>
    planCompaction(
      metadata,
      { files, deletes: [], idleDeletes: [], manifestCount: 1 },
      { targetBytes: 128 * MIB, quietThrough, isThorough: false },
    ).map(({ inputs }) => inputs);
}

describe("the plan of a compaction", () => {
  it("rewrites each byte of a stream of small commits a few times, and keeps few files", async () => {
    const plan = await planner();
    let [files, rewritten, mostSmall] = [new Array<LiveFile>(), 0, 0];
    for (let commit = 0; commit < 2000; commit++) {
      files.push(fileOf(MIB / 4));
      for (const inputs of plan(files)) {
        const bytes = inputs.reduce((sum, file) => sum + file.sizeBytes, 0);
        files = [...files.filter((file) => !inputs.includes(file)), fileOf(bytes)];
        rewritten += bytes;
      }
      mostSmall = Math.max(mostSmall, files.filter((file) => file.sizeBytes < 96 * MIB).length);
    }
    // Merging all the small files whenever there are five would rewrite each byte some 50 times.
    expect(rewritten / (500 * MIB)).toBeLessThan(8);
    expect(mostSmall).toBeLessThan(12);
    expect(files.filter((file) => file.sizeBytes >= 96 * MIB).length).toBeGreaterThanOrEqual(3);
  });

  it("waits for five small files while commits come, and takes two once they stop", async () => {
    const plan = await planner();
    const [big, ...small] = [60 * MIB, 900, 900].map((bytes) => fileOf(bytes));
    expect([plan([big, ...small]), plan([big, ...small], Infinity)]).toEqual([[], [small]]);
  });

  it("rewrites a full file for a tenth of its rows or for many delete files, and not for one row", async () => {
    const plan = await planner();
    const [one, tenth, many] = [[1], [1000], range(0, 40).fill(1)].map((counts) =>
      fileOf(
        128 * MIB,
        10_000,
        counts.map((rows) => fileOf(900, rows)),
      ),
    );
    expect(plan([one, tenth, many], Infinity)).toEqual([[tenth], [many]]);
  });
});

it("sorts no more rows at a time than memory holds, and says so", async () => {
  const order: RowOrder = {
    id: 1,
    keyOf: (columns, row) => [Number(columns[0][row])],
    compare: ([a], [b]) => Number(a) - Number(b),
  };
  async function* batches(): AsyncGenerator<Rows> {
    for (const ids of [
      [9, 5],
      [7, 1],
    ])
      yield { columns: [ids], tags: ids };
  }
  let spills = 0;
  const tags: number[] = [];
  for await (const rows of inSortedRuns(batches(), order, () => spills++, 1)) tags.push(...rows.tags);
  expect([tags, spills]).toEqual([[5, 9, 1, 7], 1]);
});

it("rewrites manifests that each span all partitions so that a plan reads one, and then leaves them", async () => {
  const lake = await testLake({ partitionBy: ["part"] });
  const spec = boundSpecOf((await lake.load()).metadata, 0);
  await lake.append([0]);
  const [{ entry }] = (await lake.inventory()).files;
  const bytes = await lake.files.read(entry.data_file.file_path);
  for (const commit of range(0, 4)) {
    const added = range(0, 260).map((part) => {
      const file_path = `${lake.location}/data/${commit}-${part}.parquet`;
      return {
        specId: 0,
        file: {
          ...entry.data_file,
          file_path,
          partition: tupleOf(spec, [part]),
          lower_bounds: null,
          upper_bounds: null,
        },
      };
    });
    for (const { file } of added) await lake.files.write(file.file_path, bytes);
    await commitChange(lake.catalog, lake, { operation: "append", added });
  }
  const plan = async () => pinIceberg(await lake.load()).plan({ kind: "in", fieldId: 2, values: [200] });
  const numbers = async () =>
    new Map((await lake.inventory()).files.map(({ entry }) => [entry.data_file.file_path, entry.sequence_number]));
  const [before, numbersBefore] = [await plan(), await numbers()];
  const rewrite = () => rewriteManifests(lake.catalog, lake.id, { isQuiet: true });

  expect(await rewrite()).toEqual({ removedManifests: 5, addedManifests: 3 });
  const after = await plan();
  expect([before.manifests.read, after.manifests.read, after.tasks.length]).toEqual([4, 1, 4]);
  expect(await numbers()).toEqual(numbersBefore);
  expect(await rewrite()).toEqual({ removedManifests: 0, addedManifests: 0 });
  expect(await currentManifests(await lake.load())).toHaveLength(3);
});
