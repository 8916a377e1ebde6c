import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import { compareUtf8 } from "../../src/base/utf8-order.js";
import { LIMITS } from "../../src/vectors/limits.js";
import {
  atEveryStage,
  DOCS,
  failure,
  keysOf,
  listEveryRow,
  nodeWithIndex,
  numberedRows,
  putAndFlush,
  testNode,
} from "../engine/test-node.js";

const byBytes = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const letter = fc.constantFrom("\0", "a", "é", "\ud7ff", "\ue000", "\uffff", "\u{10000}", "😀", "😁", "\u{10ffff}");
const key = fc.string({ unit: letter, minLength: 1, maxLength: 3 });

describe("keys", () => {
  it("compare as their UTF-8 bytes do", () => {
    fc.assert(
      fc.property(key, key, (a, b) => Math.sign(compareUtf8(a, b)) === byBytes(a, b)),
      { seed: 1, numRuns: 3000 },
    );
  });

  it.each([
    ["with astral characters", [...new Set(fc.sample(key, { seed: 2, numRuns: 200 }))]],
    ["that look like paths or are very long", ["../x", "/", "a/b", "__proto__", " ", "é".repeat(LIMITS.keyBytes / 2)]],
    ["that begin with a byte order mark", ["a", "\ufeffa", "\ufeff", "b"]],
  ])("%s are listed in that order, and found, from the log and the segments", async (_, keys) => {
    const rows = keys.map((key, i) => ({ key, vector: Float32Array.of(i, 0, 0, 0) }));
    const engine = await nodeWithIndex();
    await putAndFlush(
      engine,
      rows.filter((_, i) => i % 2 === 0),
    );
    await engine.put(
      DOCS,
      rows.filter((_, i) => i % 2 === 1),
    );
    await atEveryStage(engine, async (node, stage) => {
      expect(keysOf(await listEveryRow(node, { limit: 7 })), stage).toEqual(keys.toSorted(byBytes));
      expect(await node.get(DOCS, keys, { vector: true }), stage).toEqual(rows);
    });
  });
});

describe("a get", () => {
  it("returns the rows that exist, once each, in the order asked, with only the parts asked for", async () => {
    const rows = numberedRows(0, 4);
    const engine = await nodeWithIndex();
    await putAndFlush(engine, rows.slice(0, 3));
    await engine.put(DOCS, rows.slice(3));
    await engine.delete(DOCS, [rows[1].key]);
    const keys = [rows[2].key, "absent", rows[3].key, rows[1].key, rows[0].key, rows[2].key];
    const found = [rows[2], rows[3], rows[0]];
    await atEveryStage(engine, async (node) => {
      expect(await node.get(DOCS, keys, {})).toStrictEqual(found.map(({ key }) => ({ key })));
      expect(await node.get(DOCS, keys, { vector: true })).toStrictEqual(found.map(({ metadata, ...rest }) => rest));
      expect(await node.get(DOCS, keys, { metadata: true })).toStrictEqual(found.map(({ vector, ...rest }) => rest));
    });
  });

  it("returns a vector bit for bit", async () => {
    const row = { key: "k", vector: Float32Array.of(-0, 1e-45, 3.4028234e38, -3.4028234e38) };
    const engine = await nodeWithIndex();
    await engine.put(DOCS, [row, ...numberedRows(0, 3)]);
    await atEveryStage(engine, async (node) => {
      expect([...(await node.get(DOCS, ["k"], { vector: true }))[0].vector!]).toEqual([...row.vector]);
    });
  });

  it("refuses no keys, too many, and a bad one", async () => {
    const engine = await nodeWithIndex();
    for (const keys of [[], new Array(LIMITS.keysPerGet + 1).fill("k"), [""], ["\ud800"]]) {
      await expect(engine.get(DOCS, keys, {})).rejects.toMatchObject(failure("invalid"));
    }
  });
});

describe("a listing", () => {
  it("says that it is truncated only when a row follows", async () => {
    const engine = await nodeWithIndex();
    await putAndFlush(engine, numberedRows(0, 5));
    await engine.delete(DOCS, ["row-00004"]);
    expect((await engine.list(DOCS, { limit: 3 })).truncated).toBe(true);
    expect((await engine.list(DOCS, { limit: 4 })).truncated).toBe(false);
    expect(await engine.list(DOCS, { limit: 1, after: "zzz" })).toEqual({ rows: [], truncated: false });
  });

  it("gives each key once while two nodes upsert, flush and merge between its pages", async () => {
    const random = seededRandom(1);
    const rows = numberedRows(0, 300);
    const first = await nodeWithIndex();
    const nodes = [first, await testNode({ store: first.parts.vectors.store })];
    const anyNode = () => nodes[randomBelow(random, 2)];
    await putAndFlush(first, rows);
    const listed: string[] = [];
    for (let page = 0, more = true; more; page++) {
      const { rows: found, truncated } = await anyNode().list(DOCS, { limit: 23, after: listed.at(-1) });
      listed.push(...keysOf(found));
      more = truncated;
      await anyNode().put(
        DOCS,
        rows.filter(() => random() < 0.2),
      );
      if (page % 2 === 1) await anyNode().flush(DOCS);
      if (page % 5 === 4) await anyNode().optimize(DOCS);
    }
    expect(listed).toEqual(keysOf(rows));
  });

  it.each([1, 3, 16])("splits into %i disjoint, complete parts that a key never leaves", async (count) => {
    const rows = numberedRows(0, 320);
    const engine = await nodeWithIndex();
    await putAndFlush(engine, rows.slice(0, 200));
    await engine.put(DOCS, rows.slice(150));
    let earlier: string[][] | undefined;
    await atEveryStage(engine, async (node) => {
      const listings = Array.from({ length: count }, (_, index) =>
        listEveryRow(node, { limit: 9, part: { index, count } }),
      );
      const parts = (await Promise.all(listings)).map(keysOf);
      expect(parts.flat().sort()).toEqual(keysOf(rows));
      expect(Math.max(...parts.map((part) => part.length))).toBeLessThan((2 * rows.length) / count);
      expect(parts).toEqual((earlier ??= parts));
    });
  });
});
