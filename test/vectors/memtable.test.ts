import { describe, expect, it, onTestFinished, vi } from "vitest";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import { ArenaPool } from "../../src/kernels/arena-pool.js";
import { Scorer } from "../../src/query/scorer.js";
import { PAGE_ROWS, rowsOf } from "../../src/vectors/memtable-page.js";
import { Memtable, type MemtableView } from "../../src/vectors/memtable.js";
import type { Change } from "../../src/vectors/row.js";
import { FieldPartBuilder } from "../../src/vectors/segment/field-part.js";
import { DOCS, keysOf, nodeWithIndex } from "../engine/test-node.js";
import { judge, METRICS } from "../query/judge.js";
import { clusteredVectors } from "../support/engines.js";

const putOf = (key: string, value: number) => ({ key, vector: Float32Array.of(value, 1, 2), metadataJson: "" });
const contentsOf = (view: MemtableView) =>
  view.live.flatMap(rowsOf).map((row) => `${row.key} ${row.page.vectorOf(row)[0]}`);

describe("a memtable", () => {
  it("keeps each view as it was through writes and flushes, and frees all in the end", () => {
    const random = seededRandom(1);
    const arenas = new ArenaPool();
    const memtable = new Memtable(arenas, 3);
    const log: Change[][] = [];
    let flushed = 0;
    const expectedAt = (slot: number) => {
      const latest = new Map(log.slice(flushed, slot).flatMap((changes) => changes.map((each) => [each.key, each])));
      return [...latest.values()].flatMap(({ key, vector }) => (vector ? `${key} ${vector[0]}` : [])).sort();
    };
    const held: { view: MemtableView; expected: string[] }[] = [];
    for (let step = 1; step <= 42; step++) {
      const changes = Array.from({ length: step % 13 === 0 ? 6000 : 1 + randomBelow(random, 9) }, (_, i) => {
        const key = `k${randomBelow(random, i < 9 ? 20 : 20_000)}`;
        return random() < 0.2 ? { key } : putOf(key, step * 10_000 + i);
      });
      memtable.apply(log.push(changes), changes, 0);
      if (step % 7 === 0) memtable.dropThrough((flushed += randomBelow(random, step - flushed + 1)));
      if (step % 3 !== 0) continue;
      for (const slot of [step, flushed + randomBelow(random, step - flushed + 1)])
        held.push({ view: memtable.viewAt(slot), expected: expectedAt(slot) });
      expect(memtable.rowCount).toBe(expectedAt(step).length);
    }
    for (const { view, expected } of held) {
      expect(contentsOf(view).sort().join()).toBe(expected.join());
      expect(view.rowCount).toBe(expected.length);
      for (const line of expected.slice(0, 20)) {
        const row = view.find(line.split(" ")[0])!;
        expect(`${row.key} ${row.page.vectorOf(row)[0]}`).toBe(line);
      }
      view.release();
    }
    memtable.dropThrough(Infinity);
    expect(arenas.usedBytes).toBe(0);
  });

  it("gathers writes of single rows into full pages", () => {
    const memtable = new Memtable(new ArenaPool(), 3);
    for (let slot = 1; slot <= PAGE_ROWS + 10; slot++) memtable.apply(slot, [putOf(`k${slot}`, slot)], 0);
    expect(memtable.viewAt(Infinity).live.map(({ rows }) => rows.count)).toEqual([PAGE_ROWS, 10]);
  });
});

describe("a search of the log's tail", () => {
  it.each(METRICS)("is exact in the %s metric, and scores few of the rows in full", async (metric) => {
    const vectors = clusteredVectors(5010, 40);
    const queries = vectors.splice(5000);
    const rows = vectors.map((vector, n) => ({ key: `k${n}`, vector, metadata: { n } }));
    const engine = await nodeWithIndex({ dimension: 40, metric });
    await engine.put(DOCS, rows.slice(0, 100));
    expect(await judge(metric, rows.slice(0, 100), queries)(engine)).toBe(1);
    await engine.put(DOCS, rows.slice(100));
    await engine.delete(DOCS, keysOf(rows.slice(0, 500)));

    const offers = vi.spyOn(Scorer.prototype, "offer");
    onTestFinished(() => offers.mockRestore());
    expect(await judge(metric, rows.slice(500), queries)(engine)).toBe(1);
    expect(offers.mock.calls.length / queries.length).toBeLessThan(40);
    expect(await judge(metric, rows.slice(4000, 4500), queries)(engine, { where: "n between 4000 and 4499" })).toBe(1);
  });

  it("reads a row's field a few times in all, however many conditions and writes follow", async () => {
    const engine = await nodeWithIndex();
    const reads = vi.spyOn(FieldPartBuilder.prototype, "add");
    onTestFinished(() => reads.mockRestore());
    const countFrom = async (from: number) => (await engine.count({ ...DOCS, where: `n >= ${from}` })).count;
    for (let n = 0; n < 200; n++) {
      await engine.put(DOCS, [{ key: `k${n}`, vector: [n, 0, 0, 0], metadata: { n } }]);
      expect(await countFrom(n >> 1)).toBe(n + 1 - (n >> 1));
    }
    expect(reads.mock.calls.length).toBeLessThan(200 * 8);
    reads.mockClear();
    expect(await countFrom(7)).toBe(193);
    expect(reads).not.toHaveBeenCalled();
  });

  it("gives keywords the same scores whether queries came between the writes or not", async () => {
    const words = ["red", "green", "blue", "black", "white"];
    const request = { keywords: [{ field: "text", text: "red blue", language: "english" as const }], topK: 50 };
    const answers = [];
    for (const asksBetween of [true, false]) {
      const engine = await nodeWithIndex();
      for (let n = 0; n < 45; n++) {
        const text = words.filter((_, i) => (n >> i) & 1).join(" ");
        await engine.put(DOCS, [{ key: `k${n % 37}`, vector: [n, 0, 0, 0], metadata: { text } }]);
        if (asksBetween) await engine.search(DOCS, request);
      }
      answers.push((await engine.search(DOCS, request)).hits);
    }
    expect(answers[0].length).toBeGreaterThan(20);
    expect(answers[0]).toEqual(answers[1]);
  });
});
