import { expect, it } from "vitest";
import { Arena } from "../../src/kernels/arena.js";
import { withScratch } from "../../src/kernels/scratch.js";

const arena = new Arena();
const wordsOf = (count: number) => Uint32Array.from({ length: count }, (_, i) => Math.imul(i + 1, 0x01234567));
const hashOf = (words: Uint32Array, seed = 0) =>
  withScratch(arena, (scratch) => arena.kernels.hashWords(scratch.copyOf(words), words.length, seed));

it("keeps the values that stored segments and graphs hold", () => {
  const hashes = [hashOf(wordsOf(1)), hashOf(wordsOf(16)), hashOf(wordsOf(31), 77), hashOf(wordsOf(384))];
  expect([...hashes, hashOf(new Uint32Array(4096))]).toMatchInlineSnapshot(`
    [
      -2028036633,
      -1473465686,
      -784562323,
      1268832941,
      -1669506240,
    ]
  `);
});

it.each([1, 3, 16, 17, 31, 100, 384])("notices any flipped bit in %i words", (count) => {
  for (const words of [wordsOf(count), new Uint32Array(count)]) {
    const sound = hashOf(words);
    const unnoticed = [];
    for (let bit = 0; bit < count * 32; bit++) {
      if (hashOf(words.with(bit >> 5, words[bit >> 5] ^ (1 << bit))) === sound) unnoticed.push(bit);
    }
    expect(unnoticed).toEqual([]);
  }
});

it("notices any two words changing places", () => {
  const words = wordsOf(70);
  const hashes = new Set([hashOf(words)]);
  for (let a = 0; a < 70; a++)
    for (let b = 0; b < a; b++) hashes.add(hashOf(words.with(a, words[b]).with(b, words[a])));
  expect(hashes.size).toBe(1 + (70 * 69) / 2);
});

it("tells the same words apart by their seed, so that a node in another's place is noticed", () => {
  expect(new Set(Array.from({ length: 2000 }, (_, seed) => hashOf(wordsOf(31), seed))).size).toBe(2000);
});

it("does not pass a zeroed node", () => {
  expect(Array.from({ length: 2000 }, (_, seed) => hashOf(new Uint32Array(31), seed))).not.toContain(0);
});
