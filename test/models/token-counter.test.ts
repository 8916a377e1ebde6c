import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { loadTokenCounter } from "../../src/models/token-counter.js";
import { loadTokenizer } from "../../src/models/tokenizer.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { scratchFolder } from "./scratch-folder.js";

const PARTS = [
  ..." \t\n\r\v\f\u0000\u0085\u00a0\u200b\ufeff\u0301Σ数😀.'",
  "\ud83d",
  "cat",
  "É",
  "[SEP]",
  "[",
  "x".repeat(60),
  "a b",
];

describe("a token counter", () => {
  it.each([
    ["keeps words apart", []],
    ["has a token with a blank in it", [{ id: 4, content: "a b", special: false, normalized: false }]],
  ])("agrees with the library on whole texts, for a tokenizer that %s", async (_, added) => {
    const folder = await writeTinyModel(await scratchFolder());
    const files = { tokenizer: join(folder, "tokenizer.json"), tokenizerConfig: join(folder, "tokenizer_config.json") };
    const definition = JSON.parse(await readFile(files.tokenizer, "utf8"));
    definition.added_tokens.push(...added);
    await writeFile(files.tokenizer, JSON.stringify(definition));
    const library = new Tokenizer(definition, {});
    const [count, tokenizer] = [await loadTokenCounter({ kind: "files", ...files }), await loadTokenizer(files)];
    expect(tokenizer.wordByWord).toBe(added.length === 0);
    const agrees = fc.property(fc.string({ unit: fc.constantFrom(...PARTS), maxLength: 12 }), (text) => {
      const { ids } = library.encode(text);
      expect(tokenizer.encode(text).ids).toEqual(ids);
      expect(count(text)).toBe(ids.length - 2);
    });
    fc.assert(agrees, { seed: 1, numRuns: 1_000 });
  });

  it("counts UTF-8 bytes when the tokenizer is unknown", async () => {
    expect(["", "cat", "é数😀"].map(await loadTokenCounter({ kind: "bytes" }))).toEqual([0, 3, 9]);
  });
});
