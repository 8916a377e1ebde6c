import { describe, expect, it } from "vitest";
import { isNewest, readSnapshot } from "../../../src/tables/delta/log-replay.js";
import { commitPath, type DeltaFolder, logPath, padVersion } from "../../../src/tables/delta/paths.js";
import { versionAt } from "../../../src/tables/delta/version-at.js";
import { add, column, CREATE, metaData, protocol, writeCommit, writtenLog } from "./written-log.js";

async function liveIn(table: DeltaFolder, version?: number): Promise<string[]> {
  const { liveFiles } = await readSnapshot(table, { version });
  return [...liveFiles.keys()].map((path) => path.replace(`${table.folder}/`, "")).sort();
}

const vector = (pathOrInlineDv: string): object => ({
  deletionVector: { storageType: "u", pathOrInlineDv, offset: 1, sizeInBytes: 1, cardinality: 1 },
});

function writeCheckpoint(table: DeltaFolder, version: number, actions: object[]): Promise<void> {
  const lines = actions.map((action) => JSON.stringify(action)).join("\n");
  return table.files.write(logPath(table, `${padVersion(version)}.checkpoint.80a083e8.json`), Buffer.from(lines));
}

describe("replaying a log", () => {
  it("decodes paths, and knows a file by any of its spellings", async () => {
    const table = await writtenLog([
      ...CREATE,
      add("p=a%2520b+c/%C3%A9"),
      add("s3a://b/x%20y"),
      add("gone"),
      add("./dotted"),
    ]);
    await writeCommit(table, 1, [{ remove: { path: `${table.folder}/%67one` } }, { txn: {} }, { unheardOf: 1 }]);
    expect(await liveIn(table)).toEqual(["dotted", "p=a%20b+c/é", "s3://b/x y"]);
    expect(await liveIn(table, 0)).toContain("gone");
  });

  it("removes only the file with the same deletion vector, in any order of actions", async () => {
    const table = await writtenLog(
      [...CREATE, add("a"), add("b", vector("one"))],
      [add("a", vector("one")), { remove: { path: "a" } }],
      [{ remove: { path: "a" } }, { remove: { path: "b", ...vector("one") } }],
    );
    expect(await liveIn(table, 1)).toEqual(["a", "b"]);
    expect(await liveIn(table)).toEqual(["a"]);
  });

  it.each(['{"version":2}', '{"version":9}', '{"vers', ""])(
    "starts from a checkpoint if the pointer is %j",
    async (pointer) => {
      const table = await writtenLog();
      await writeCheckpoint(table, 2, [...CREATE, add("a")]);
      await writeCommit(table, 1, [add("early")]);
      await writeCommit(table, 3, [add("b")]);
      await table.files.write(logPath(table, "_last_checkpoint"), Buffer.from(pointer));
      await table.files.write(logPath(table, `${padVersion(3)}.checkpoint.parquet`), Buffer.alloc(0));
      await table.files.write(logPath(table, `${padVersion(4)}.crc`), Buffer.from("{}"));
      expect(await liveIn(table)).toEqual(["a", "b"]);
      expect(await liveIn(table, 2)).toEqual(["a"]);
      await expect(liveIn(table, 1)).rejects.toMatchObject({
        code: "not_found",
        message: expect.stringContaining("the oldest is 2"),
      });
      await expect(liveIn(table, 4)).rejects.toMatchObject({
        code: "not_found",
        message: expect.stringContaining("its newest is 3"),
      });
    },
  );

  it.each([
    ["is missing", undefined],
    ["is empty", ""],
    ["is not valid JSON in line 2", '{"txn":{}}\n{"add":{"pa'],
    ["breaks the Delta protocol at add.size", '{"add":{"path":"a"}}'],
  ])("names a commit that %s", async (problem, text) => {
    const table = await writtenLog(CREATE, [add("a")], [add("b")]);
    const objectKey = commitPath(table, 1);
    await (text === undefined ? table.files.delete(objectKey) : table.files.write(objectKey, Buffer.from(text)));
    await expect(liveIn(table)).rejects.toMatchObject({
      code: "corrupt",
      objectKey,
      message: expect.stringContaining(problem),
    });
  });

  it("refuses a reader feature by name, for as long as the table has it", async () => {
    const table = await writtenLog(
      CREATE,
      [protocol("deletionVectors", "catalogManaged")],
      [{ protocol: { minReaderVersion: 4 } }],
      [protocol()],
    );
    await expect(liveIn(table, 1)).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringContaining('feature "catalogManaged"'),
    });
    await expect(liveIn(table, 2)).rejects.toThrow("reader version 4");
    expect(await liveIn(table)).toEqual([]);
  });

  it("finds the version of a time, preferring the in-commit timestamp", async () => {
    const at = (commitInfo: object): object[] => [{ commitInfo }, ...CREATE];
    const table = await writtenLog(
      at({ timestamp: 100 }),
      at({ timestamp: 200 }),
      at({ timestamp: 1, inCommitTimestamp: 300 }),
    );
    expect(await Promise.all([100, 199, 200, 299, 9999].map((ms) => versionAt(table, ms)))).toEqual([0, 0, 1, 1, 2]);
    await expect(versionAt(table, 99)).rejects.toMatchObject({ code: "not_found" });
    expect((await readSnapshot(table)).committedAtMs).toBe(300);
  });
});

describe("following a log", () => {
  it("polls without reading or listing, and then reads only what is new", async () => {
    const table = await writtenLog(CREATE, [add("a")]);
    const earlier = await readSnapshot(table);
    table.requests.length = 0;
    expect(await isNewest(table, earlier)).toBe(true);
    expect(table.requests).toEqual([`stat ${padVersion(2)}.json`, `stat ${padVersion(1)}.json`]);

    await writeCommit(table, 2, [add("b"), { remove: { path: "a" } }]);
    expect(await isNewest(table, earlier)).toBe(false);
    const next = await readSnapshot(table, { earlier });
    expect(table.requests.filter((request) => /^read \d/.test(request))).toEqual([`read ${padVersion(2)}.json`]);
    expect([earlier, next].map(({ liveFiles }) => [...liveFiles.keys()])).toEqual([
      [`${table.folder}/a`],
      [`${table.folder}/b`],
    ]);
  });

  it("notices that the log was cleaned up past the known version", async () => {
    const table = await writtenLog([...CREATE, add("a")]);
    const earlier = await readSnapshot(table);
    await table.files.delete(commitPath(table, 0));
    await writeCheckpoint(table, 5, [...CREATE, add("b")]);
    expect(await isNewest(table, earlier)).toBe(false);
    expect([...(await readSnapshot(table, { earlier })).liveFiles.keys()]).toEqual([`${table.folder}/b`]);
  });

  it("keeps nothing of a table that was replaced", async () => {
    const table = await writtenLog([...CREATE, add("a")]);
    const earlier = await readSnapshot(table);
    await writeCommit(table, 0, [protocol(), metaData([column("other", "string")], { id: "t2" })]);
    expect(await isNewest(table, earlier)).toBe(false);
    await writeCommit(table, 1, [add("b")]);
    const next = await readSnapshot(table, { earlier });
    expect([next.metadata.id, next.liveFiles.size]).toEqual(["t2", 1]);
  });
});
