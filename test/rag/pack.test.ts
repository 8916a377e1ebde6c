import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { type Excerpt, withoutDuplicates } from "../../src/rag/excerpt.js";
import { pack } from "../../src/rag/pack.js";
import { estimateTokens } from "../../src/rag/token-estimate.js";

const TEXT = Array.from({ length: 40 }, (_, at) => `Sentence ${at} is about 🙂 things.`).join("\n");
const LINES = [...TEXT.matchAll(/.+/g)];

/** Chunk `n` has `size` lines, and repeats `overlap` of the one before. */
function chunkOf(chunk: number, { size = 3, overlap = 1, ...more }: Partial<Excerpt> & Record<string, unknown> = {}) {
  const first = chunk * (Number(size) - Number(overlap));
  const [from, to] = [LINES[first], LINES[first + Number(size) - 1]];
  const text = TEXT.slice(from.index, to.index + to[0].length);
  const place = { source: "a.txt", origin: "docs", version: "v1", startOffset: from.index, chunk };
  return { key: `${more.source ?? "a.txt"}#${chunk}`, text, ...place, metadata: {}, ...more };
}

const rowOf = (key: string, text: string): Excerpt => ({ key, source: key, text, startOffset: 0, metadata: {} });
const keysOf = (excerpts: Excerpt[], budget = 10_000) => pack(excerpts, budget).map(({ keys }) => keys);

describe("packing", () => {
  it("merges neighbours in the order of the text, at the rank and with the score and fields of the best", () => {
    const best = chunkOf(4, { score: 9, similarity: 0.4, metadata: { a: 1 } });
    const [merged, other] = pack([best, chunkOf(9), chunkOf(2, { similarity: 0.6 }), chunkOf(3)], 10_000);
    expect(merged).toMatchObject({ number: 1, score: 9, similarity: 0.6, metadata: { a: 1 } });
    expect(merged.keys).toEqual(["a.txt#2", "a.txt#3", "a.txt#4"]);
    expect(merged.text).toBe(TEXT.split("\n").slice(4, 11).join("\n"));
    expect(other).toMatchObject({ number: 2, keys: ["a.txt#9"] });
  });

  it.each([{ source: "b.txt" }, { origin: "other" }, { version: "v2" }, { page: 2 }, { startOffset: 5000 }])(
    "keeps apart chunks that differ in %o",
    (difference) => expect(keysOf([chunkOf(0), chunkOf(1, difference)])).toHaveLength(2),
  );

  it("gives no room to a weak neighbour before a better row", () => {
    const [first, second] = [chunkOf(0), chunkOf(9)];
    const budget = estimateTokens(first.text) + estimateTokens(second.text) + 5;
    expect(keysOf([first, second, chunkOf(1)], budget)).toEqual([["a.txt#0"], ["a.txt#9"]]);
  });

  it("cuts a row that does not fit after a sentence, or else after a word, or else between characters", () => {
    expect(pack([rowOf("k", TEXT)], 30)).toMatchObject([{ text: TEXT.split("\n", 2).join("\n"), truncated: true }]);
    expect(pack([rowOf("k", "word ".repeat(50))], 4)[0].text).toBe("word word word");
    expect(pack([rowOf("k", "🙂".repeat(50))], 4)[0].text).toBe("🙂");
  });

  it("passes over a row for a shorter one when too little of it would fit", () => {
    expect(keysOf([rowOf("a", "short"), rowOf("b", TEXT), rowOf("c", "tiny")], 20)).toEqual([["a"], ["c"]]);
  });

  it("keeps to the budget, quotes the document exactly, and repeats none of it", () => {
    const chunks = fc.uniqueArray(fc.integer({ min: 0, max: 7 }), { minLength: 1 });
    const property = fc.property(chunks, fc.nat(2), fc.integer({ min: 2, max: 500 }), (numbers, overlap, budget) => {
      const excerpts = numbers.map((chunk) => chunkOf(chunk, { size: 5, overlap }));
      const passages = pack(excerpts, budget);
      expect(passages[0].keys).toContain(excerpts[0].key);
      expect(passages.reduce((sum, { tokens }) => sum + tokens, 0)).toBeLessThanOrEqual(budget);
      let readTo = 0;
      for (const { text, startOffset, endOffset, tokens } of passages.sort((a, b) => a.startOffset - b.startOffset)) {
        expect(text).toBe(TEXT.slice(startOffset, endOffset));
        expect(estimateTokens(text)).toBeLessThanOrEqual(tokens);
        expect(startOffset).toBeGreaterThanOrEqual(readTo);
        readTo = endOffset;
      }
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  it("takes texts that differ in white space alone for duplicates", () => {
    const rows = [rowOf("a", "one two"), rowOf("b", " one\r\n\ttwo\n"), rowOf("c", "onetwo"), rowOf("d", "one\ntwo")];
    expect(withoutDuplicates(rows).map(({ key }) => key)).toEqual(["a", "c"]);
  });
});
