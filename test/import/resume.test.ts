import { expect, test } from "vitest";
import { SeracError } from "../../src/base/errors.js";
import { connect } from "../../src/client/index.js";
import { encodeCheckedJson } from "../../src/storage/checked-json.js";
import { expectRows, importer, isChecking, isCopying, someRows, TARGET } from "./fixtures.js";
import { mockSource, segmentOf } from "./mock-source.js";

const ROWS = someRows(120);
const PAGE_ROWS = 3;
const IN_FIRST_SEGMENT = ROWS.filter(({ key }) => segmentOf(key) === 0).length;

/** An import whose source went down after the first segment and one page of the second. */
async function interrupted() {
  const source = await mockSource(ROWS);
  source.pageRows = PAGE_ROWS;
  source.fault = ({ segmentIndex, nextToken }) =>
    segmentIndex === 1 && nextToken ? "ServiceUnavailableException" : undefined;
  const target = await importer(source.url);
  await expect(target.run({ parallel: 1 })).rejects.toMatchObject({ code: "unavailable" });
  source.fault = () => {};
  source.requests.length = 0;
  source.pageRows = 1000;
  return { source, ...target, done: IN_FIRST_SEGMENT + PAGE_ROWS };
}

test("after an outage the import goes on from its token, with any parallelism, and reads no row again", async () => {
  const { run, engine, done, source, checkpointKeys } = await interrupted();
  expect(await run({ parallel: 16 })).toMatchObject({ resumed: done, copied: 120 - done, targetRows: 120 });
  expect(source.requests.filter(({ operation }) => operation === "GetVectors")).toEqual([]);
  await expectRows(engine, ROWS);
  expect(await checkpointKeys()).toEqual([]);
});

test("an expired token restarts its segment alone", async () => {
  const { run, engine, source, messages } = await interrupted();
  source.tokens.clear();
  expect(await run()).toMatchObject({ copied: 120 - IN_FIRST_SEGMENT, sourceRows: 120, mismatch: undefined });
  expect(messages.at(-1)).toContain("segment 2 of 16 is read from its beginning");
  await expectRows(engine, ROWS);
});

test("a token that expires during the check counts no row twice, and tokens that always do end the import", async () => {
  const { run, source } = await interrupted();
  source.pageRows = PAGE_ROWS;
  source.fault = ({ nextToken }) => (nextToken ? "ValidationException" : undefined);
  await expect(run()).rejects.toThrow("the request was refused (400 ValidationException");
  let refusals = 2;
  source.fault = (request) =>
    isChecking(request) && request.nextToken && refusals-- > 0 ? "ValidationException" : undefined;
  expect(await run()).toMatchObject({ sourceRows: 120, mismatch: undefined });
});

test("expired credentials cost no segment its place", async () => {
  const { run, source, done } = await interrupted();
  source.fault = (request) => (isCopying(request) ? "AccessDeniedException" : undefined);
  await expect(run()).rejects.toThrow("access is denied");
  source.fault = () => {};
  expect(await run()).toMatchObject({ resumed: done, copied: 120 - done });
});

test("a page that the target did not acknowledge is not in the checkpoint", async () => {
  const { run, serac, done, source } = await interrupted();
  const loadArrow = () => Promise.reject(new SeracError("corrupt", "the disk failed"));
  await expect(run({ serac: { ...serac, loadArrow } })).rejects.toThrow("the disk failed");
  expect(await run()).toMatchObject({ resumed: done, copied: 120 - done });
  expect(source.requests.filter(({ operation }) => operation === "GetVectors")).toEqual([]);
});

test.each(["status", "createIndex", "loadArrow", "query"] as const)(
  "an interruption does not wait for a target that is silent in %s",
  async (operation) => {
    const { run, unflushed } = await importer((await mockSource(someRows(3))).url);
    const stop = new AbortController();
    const fetch = () => (stop.abort(new Error("interrupted")), new Promise<never>(() => {}));
    const serac = { ...unflushed, [operation]: connect("http://127.0.0.1:1", { fetch })[operation] };
    await expect(run({ serac, signal: stop.signal })).rejects.toThrow("interrupted");
  },
);

test("a target that was deleted and made again, or another one, gets everything", async () => {
  const { run, serac, engine } = await interrupted();
  expect(await run({ index: { ...TARGET, index: "other" } })).toMatchObject({ resumed: 0, copied: 120 });
  await serac.deleteIndex(TARGET);
  await serac.createIndex({ ...TARGET, dimension: 4 });
  expect(await run()).toMatchObject({ resumed: 0, copied: 120 });
  await expectRows(engine, ROWS);
});

test("a target that is made again during the import fails it", async () => {
  const { run, serac, source } = await interrupted();
  source.fault = async (request) => {
    if (!isChecking(request) || request.segmentIndex !== 15) return;
    await serac.deleteIndex(TARGET);
    await serac.createIndex({ ...TARGET, dimension: 4 });
  };
  await expect(run({ parallel: 1 })).rejects.toThrow('"copy/films" was deleted and made again during the import');
});

test("a source that was made again is copied whole, though it still takes the old token", async () => {
  const { run, source, engine } = await interrupted();
  source.index.creationTime = 1_760_000_000;
  source.put(ROWS.map((row) => ({ ...row, metadata: { isNew: true } })));
  expect(await run()).toMatchObject({ resumed: 0, copied: 120 });
  await expectRows(engine, source.rows.values());
});

test("an index of the same name and age at another endpoint is copied whole", async () => {
  const { run } = await interrupted();
  const twin = await mockSource(ROWS);
  expect(await run({}, { endpoint: twin.url })).toMatchObject({ resumed: 0, copied: 120 });
});

test("rows that left the target between two runs are copied again", async () => {
  const { run, serac, engine } = await interrupted();
  await serac.delete({ ...TARGET, where: "true" });
  expect(await run()).toMatchObject({ copied: 120, mismatch: undefined });
  await expectRows(engine, ROWS);
});

test.each([
  ["damaged", Buffer.from("{"), "is not valid JSON"],
  ["of a later release", encodeCheckedJson("", 2, {}), "has format version 2"],
])("a checkpoint that is %s is refused, until a restart", async (_, bytes, cause) => {
  const { run, checkpoints, checkpointKeys } = await interrupted();
  await checkpoints.put((await checkpointKeys())[0], bytes);
  await expect(run()).rejects.toThrow(new RegExp(`cannot resume: .*${cause}.*--restart`));
  expect(await run({ restart: true })).toMatchObject({ resumed: 0, copied: 120 });
});
