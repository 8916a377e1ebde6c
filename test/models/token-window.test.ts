import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { pairWindow, type TextTokenizer, tokenWindow } from "../../src/models/token-window.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { scratchFolder } from "./scratch-folder.js";

const OPENING_TOKEN = 2;
const CLOSING_TOKEN = 3;

async function tinyTokenizer(): Promise<TextTokenizer> {
  const folder = await writeTinyModel(await scratchFolder());
  return new Tokenizer(JSON.parse(await readFile(join(folder, "tokenizer.json"), "utf8")), {});
}

describe("a text's token window", () => {
  it("is the start of the whole text's tokens, ending in the closing token", async () => {
    const tokenizer = await tinyTokenizer();
    const part = fc.constantFrom("cat", " ", "é", "数", "😀", "[SEP]", "x".repeat(99), " ".repeat(120), "a b c d e");
    fc.assert(
      fc.property(fc.array(part, { maxLength: 200, size: "max" }), (parts) => {
        const whole = tokenizer.encode(parts.join("")).ids;
        const truncated = whole.length > 16;
        const ids = truncated ? [...whole.slice(0, 15), CLOSING_TOKEN] : whole;
        expect(tokenWindow(tokenizer, parts.join(""), 16)).toEqual({ ids, truncated });
      }),
    );
  });

  it("costs a few thousand characters of tokenizing, however long the text", async () => {
    const tokenizer = await tinyTokenizer();
    let characters = 0;
    const counting: TextTokenizer = {
      encode(text) {
        characters += text.length;
        return tokenizer.encode(text);
      },
    };
    expect(tokenWindow(counting, "disk full ".repeat(1_000_000), 256).ids).toHaveLength(256);
    expect(characters).toBeLessThan(5_000);
  });
});

describe("a pair's token window", () => {
  const tokens = (first: number, length: number): number[] => Array.from({ length }, (_, i) => first + i);
  const windowOf = (ids: number[]) => ({ ids: [OPENING_TOKEN, ...ids, CLOSING_TOKEN], truncated: false });

  it.each([15, 16])("is what remains of %i tokens when the longer text loses one at a time", (windowTokens) => {
    for (const firstLength of tokens(0, windowTokens)) {
      for (const secondLength of tokens(0, windowTokens)) {
        const [a, b] = [tokens(100, firstLength), tokens(200, secondLength)];
        const actual = pairWindow(windowOf(a), windowOf(b), windowTokens);
        const shorterAtFirst = firstLength > secondLength ? b : a;
        while (a.length + b.length + 3 > windowTokens) {
          (a.length === b.length ? shorterAtFirst : a.length > b.length ? a : b).pop();
        }
        expect(actual).toEqual({
          ids: [OPENING_TOKEN, ...a, CLOSING_TOKEN, ...b, CLOSING_TOKEN],
          typeIds: [0, ...a.map(() => 0), 0, ...b.map(() => 1), 1],
          truncated: a.length < firstLength || b.length < secondLength,
        });
      }
    }
  });
});
