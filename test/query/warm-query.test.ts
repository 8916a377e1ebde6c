import { promiseHooks } from "node:v8";
import { expect, it, onTestFinished, vi } from "vitest";
import { Tokens } from "../../src/query/sql/tokens.js";
import { definitionOf, DOCS, failure, keysOf, nodeWithIndex, numberedRows, putAndFlush } from "../engine/test-node.js";
import { testEngine, testFolder } from "../support/engines.js";

it("makes few promises for a warm query, and no more for more segments and log entries", async () => {
  const engine = await testEngine({ store: testFolder() });
  await engine.buckets.create(DOCS.bucket);
  await engine.indexes.create(DOCS, definitionOf());
  const request = { vector: [7, 0, 0, 0], topK: 10, returnMetadata: true, maxStalenessMs: Infinity };
  // The least of several, since the first loads what it needs and the system may drop a page.
  const countPromises = async () => {
    const counts = [];
    for (let round = 0; round < 5; round++) {
      let count = 0;
      const stop = promiseHooks.onInit(() => count++);
      await engine.search(DOCS, request).finally(() => stop());
      counts.push(count);
    }
    return Math.min(...counts);
  };
  await putAndFlush(engine, numberedRows(0, 100));
  const atFirst = await countPromises();
  await putAndFlush(engine, numberedRows(100, 200));
  await engine.delete(DOCS, [numberedRows(7, 8)[0].key]);
  for (const row of numberedRows(200, 220)) await engine.put(DOCS, [row]);
  expect(atFirst).toBeLessThan(30);
  expect(await countPromises()).toBe(atFirst);
});

it("parses a condition once for each set of parameters, and tells values apart that are written alike", async () => {
  const engine = await nodeWithIndex();
  const values = ["null", "true", true, "7", 7];
  await engine.put(
    DOCS,
    values.map((value, n) => ({ key: `k${n}`, vector: [n, 0, 0, 0], metadata: { parsedOnce: value } })),
  );
  const keysWith = async (value: string | number | boolean | null) =>
    keysOf((await engine.search(DOCS, { where: "parsedOnce = :value", params: { value }, topK: 10 })).hits);
  const expectEach = async () => {
    for (const [n, value] of values.entries()) expect(await keysWith(value)).toEqual([`k${n}`]);
    expect(await keysWith(null)).toEqual([]);
  };
  const tokens = vi.spyOn(Tokens.prototype, "take");
  onTestFinished(() => tokens.mockRestore());
  await expectEach();
  expect(tokens).toHaveBeenCalled();
  tokens.mockClear();
  await expectEach();
  expect(tokens).not.toHaveBeenCalled();
  await expect(engine.search(DOCS, { where: "parsedOnce = :value", topK: 10 })).rejects.toMatchObject(
    failure("invalid", "params has no"),
  );
});
