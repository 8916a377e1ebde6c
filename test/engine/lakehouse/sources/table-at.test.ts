import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { stringifyJson } from "../../../../src/base/json.js";
import { tableAt } from "../../../../src/engine/lakehouse/sources/table-at.js";
import { CREATE, writeCommit, writtenLog } from "../../../tables/delta/written-log.js";
import { tableMetadata } from "../../../tables/remote/mock-catalog.js";

const unique = (version: number, letter = "a"): string =>
  `${String(version).padStart(5, "0")}-${letter.repeat(8)}-0000-4000-8000-000000000000.metadata.json`;

/** Each version's snapshot has the id that is given beside its name. */
async function folderWith(versions: Record<string, number>, hint?: string) {
  const table = await writtenLog();
  const { files, folder } = table;
  const write = (name: string, id: number, more?: object): Promise<void> => {
    const bytes = Buffer.from(stringifyJson(tableMetadata("s3://old/place", BigInt(id), more)));
    return files.write(`${folder}/metadata/${name}`, name.includes(".gz") ? gzipSync(bytes) : bytes);
  };
  for (const [name, id] of Object.entries(versions)) await write(name, id);
  await files.write(`${folder}/metadata/00002abc-m0.avro`, Buffer.from("a manifest"));
  if (hint !== undefined) await files.write(`${folder}/metadata/version-hint.text`, Buffer.from(hint));
  const newest = async (below = ""): Promise<string | undefined> =>
    (await (await tableAt(files, folder + below)).pin()).snapshotId;
  return { ...table, write, newest };
}

describe("an Iceberg folder", () => {
  const PLAIN = { "v8.metadata.json": 8, "v9.gz.metadata.json": 9, "v10.metadata.json.gz": 10 };

  it.each([undefined, "10", "8", "\uFEFF9\r\n", "v9", "v8.metadata.json", "", "3", "11", "soon"])(
    "stands for its highest version when the hint is %j",
    async (hint) => expect(await (await folderWith(PLAIN, hint)).newest()).toBe("10"),
  );

  it("is not fooled by a hint that lags far behind", async () => {
    const versions = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`v${n + 1}.metadata.json`, n + 1]));
    expect(await (await folderWith(versions, "1")).newest()).toBe("30");
  });

  it("may be named by its metadata folder, where a metadata file is one version", async () => {
    const { newest } = await folderWith(PLAIN);
    expect([await newest("/metadata"), await newest("/metadata/v9.gz.metadata.json")]).toEqual(["10", "9"]);
    await expect(newest("/metadata/v7.metadata.json")).rejects.toMatchObject({ code: "not_found" });
  });

  it("orders a catalog's names by number, and passes over an old lost race", async () => {
    const { newest } = await folderWith({ [unique(99_999)]: 1, [unique(99_999, "b")]: 2, [unique(100_000)]: 3 });
    expect(await newest()).toBe("3");
  });

  it("says so if two files tie, unless the hint names one", async () => {
    const versions = { [unique(1)]: 1, [unique(2)]: 2, [unique(2, "b")]: 3 };
    await expect((await folderWith(versions)).newest()).rejects.toThrow(
      `is ambiguous: it could be "${unique(2)}" or "${unique(2, "b")}"`,
    );
    expect(await (await folderWith(versions, unique(2, "b").replace(".metadata.json", ""))).newest()).toBe("3");
  });

  it("follows the metadata log where the numbers start again", async () => {
    const { write, newest } = await folderWith({ "v5.metadata.json": 5 });
    await write(unique(0), 6, {
      "metadata-log": [{ "metadata-file": "s3://old/place/metadata/v5.metadata.json", "timestamp-ms": 1 }],
    });
    expect(await newest()).toBe("6");
  });

  it("does not take a dropped table's files for the table that replaced it", async () => {
    const { files, folder, write, newest } = await folderWith({ [unique(0)]: 1, [unique(1)]: 2 });
    const polled = await tableAt(files, folder);
    await polled.pin();
    await write(unique(0, "b"), 3, { "table-uuid": "another", "last-updated-ms": 2000 });
    await expect(newest()).rejects.toThrow("is ambiguous");
    await expect(polled.pin()).rejects.toThrow("is ambiguous");
  });

  it("looks for a copied table's files where it lies now", async () => {
    const { files, folder } = await folderWith({ "v1.metadata.json": 1 });
    const pinned = await (await tableAt(files, folder)).pin();
    await expect(pinned.plan()).rejects.toMatchObject({ code: "corrupt", objectKey: `${folder}/metadata/snap-1.avro` });
  });

  it.each([
    ["v1.metadata.json", "v2.gz.metadata.json", ["stat", "stat", "stat", "stat"]],
    [unique(1), unique(2), ["list", "list"]],
  ])("polls %s without reading, and sees the next version", async (first, second, methods) => {
    const { files, folder, requests, write } = await folderWith({ [first]: 1 });
    const table = await tableAt(files, folder);
    await table.pin();
    requests.length = 0;
    expect((await table.pin()).snapshotId).toBe("1");
    expect(requests.map((request) => request.split(" ")[0])).toEqual(methods);

    await write(second, 2);
    const pins = await Promise.all([table.pin(), table.pin(), table.pin()]);
    expect(pins.map(({ snapshotId }) => snapshotId)).toEqual(["2", "2", "2"]);
    expect(requests.filter((request) => request === `read ${second}`)).toHaveLength(1);
  });
});

describe("telling the formats apart", () => {
  it("reads a folder with both as Delta, unless its metadata folder is named", async () => {
    const table = await folderWith({ "v1.metadata.json": 7 });
    await writeCommit(table, 0, CREATE);
    expect([await table.newest(), await table.newest("/_delta_log"), await table.newest("/metadata")]).toEqual([
      "0",
      "0",
      "7",
    ]);
    const delta = await tableAt(table.files, table.folder);
    await expect(delta.pin({ ref: "audit" })).rejects.toThrow("has no branches or tags");
    await expect(delta.pin({ snapshotId: "-1" })).rejects.toMatchObject({ code: "not_found" });
  });

  it("names the way in for Hudi, and takes it once it is there", async () => {
    const { files, folder, newest, write } = await folderWith({ "report.pdf.metadata.json": 1 });
    await expect(newest()).rejects.toMatchObject({
      code: "not_found",
      message: expect.stringContaining("there is no table at"),
    });
    await files.write(`${folder}/.hoodie/hoodie.properties`, Buffer.from("hoodie.table.name=t"));
    await expect(newest()).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringContaining("Apache XTable"),
    });
    await write("v1.metadata.json", 2);
    expect(await newest()).toBe("2");
  });
});
