import { describe, expect, it } from "vitest";
import { Pacer } from "../../src/base/pacer.js";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import { addRow, emptyBitmap, hasRow, listRows } from "../../src/vectors/bitmap.js";
import type { Term } from "../../src/vectors/fields/readings.js";
import { PostingsBuilder } from "../../src/vectors/segment/postings.js";
import { DOCS, nodeWithIndex, putAndFlush } from "../engine/test-node.js";

function postingsOf(terms: readonly Term[]) {
  const builder = new PostingsBuilder();
  terms.forEach((term, row) => builder.add(row, term));
  return builder.build(new Pacer(), terms.length);
}

describe("postings", () => {
  it("order numbers as SQL does, with one zero and one NaN", async () => {
    const [negativeNaN] = new Float64Array(Uint32Array.of(0, 0xfff80000).buffer);
    const postings = await postingsOf([NaN, 1, -0, Infinity, 0, negativeNaN, -Infinity, -2.5, -1e-300]);
    expect(Array.from(postings.terms)).toEqual([-Infinity, -2.5, -1e-300, 0, 1, Infinity, NaN]);
    expect([...postings.rows]).toEqual([6, 7, 8, 2, 4, 1, 3, 0, 5]);
  });

  it("order a bigint among the numbers that came before it", async () => {
    const postings = await postingsOf([3, 1, 3, 2n ** 60n, 1e30, 1]);
    expect(postings.terms).toEqual([1, 3, 2n ** 60n, 1e30]);
    expect([...postings.rows]).toEqual([1, 5, 0, 2, 3, 4]);
  });

  it.each([
    ["numbers", (value: number) => (value - 20_000) / 7],
    ["strings", (value: number) => String(value).padStart(5, "0")],
  ])("of %s mark and count the rows of any range, among common terms and rare ones", async (_, termOf) => {
    const random = seededRandom(1);
    const values = Array.from({ length: 9001 }, () =>
      random() < 0.4 ? 9000 * randomBelow(random, 5) : randomBelow(random, 40_000),
    );
    const postings = await postingsOf(values.map(termOf));
    const distinct = [...new Set(values)].sort((a, b) => a - b);
    expect(Array.from(postings.terms).join()).toBe(distinct.map(termOf).join());
    const someRows = (share: number) => {
      const bitmap = emptyBitmap(values.length);
      for (const row of values.keys()) if (random() < share) addRow(bitmap, row);
      return bitmap;
    };
    for (let round = 0; round < 40; round++) {
      const from = round % 2 ? distinct.indexOf(9000 * (round % 5)) : randomBelow(random, distinct.length);
      const to = round % 3 ? from + 1 + randomBelow(random, distinct.length - from) : from + 1;
      const [within, out] = [someRows(0.9), someRows(0.1)];
      const before = listRows(out).length;
      const isInRange = (row: number) => values[row] >= distinct[from] && values[row] <= distinct[to - 1];
      const expected = [...values.keys()].filter((row) => hasRow(out, row) || (hasRow(within, row) && isInRange(row)));
      expect(postings.mark(from, to, within, out)).toBe(expected.length - before);
      expect(listRows(out).join()).toBe(expected.join());
    }
  });
});

it("leaves a reader its rows while later queries reuse bitmaps", async () => {
  const engine = await nodeWithIndex();
  const rows = Array.from({ length: 200 }, (_, n) => ({ key: `k${n}`, vector: [n, 0, 0, 0], metadata: { n: n % 10 } }));
  await putAndFlush(engine, rows.slice(0, 100));
  await engine.put(DOCS, rows.slice(100));
  const exported = await engine.export(DOCS, { where: "n = 3 or n > 8" }, async ({ batches }) => {
    for (let n = 0; n < 10; n++) expect((await engine.count({ ...DOCS, filter: { n: { $ne: n } } })).count).toBe(180);
    const keys = [];
    for await (const batch of batches) keys.push(...batch.map(({ key }) => key));
    return keys;
  });
  const expected = rows.filter(({ metadata }) => [3, 9].includes(metadata.n)).map(({ key }) => key);
  expect(exported.sort()).toEqual(expected.sort());
});
