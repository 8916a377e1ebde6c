import { checksum } from "../../src/base/bytes.js";
import { scoreText, type TextMatch } from "../../src/text/bm25.js";
import { type BuiltTextIndex, TextIndexBuilder } from "../../src/text/index-builder.js";
import type { CheckedRange } from "../../src/text/text-format.js";
import { TextIndex } from "../../src/text/text-index.js";

export type Texts = readonly (string | undefined)[];

export function builderOf(texts: Texts, language = "english"): TextIndexBuilder {
  const builder = new TextIndexBuilder(texts.length, language);
  texts.forEach((text, row) => text === undefined || builder.add(row, text));
  return builder;
}

/** An index that reads by range, and notes each round of reads in `rounds`. Nothing that it is given is aligned. */
export function openByRange({ bytes, headBytes }: BuiltTextIndex, rounds: (readonly CheckedRange[])[] = []): TextIndex {
  const cut = (offset: number, length: number) => {
    const copy = new Uint8Array(length + 1).subarray(1);
    copy.set(bytes.subarray(offset, offset + length));
    return copy;
  };
  const read = async (ranges: readonly CheckedRange[]) => {
    rounds.push(ranges);
    return ranges.map((range) => {
      const part = cut(range.offset, range.length);
      if (checksum(part) !== range.checksum) throw new Error(`wrong checksum at ${range.offset}`);
      return part;
    });
  };
  return TextIndex.open(cut(0, headBytes), read, "segments/a");
}

export const byPosition = (a: TextMatch, b: TextMatch) => a.source - b.source || a.row - b.row;

export function score(query: string, texts: Texts, language = "english") {
  const index = TextIndex.inMemory(builderOf(texts, language).finish());
  return scoreText(query, language, [{ index, live: undefined }]);
}

/** The texts that match, best first. */
export async function search(query: string, texts: Texts, language = "english") {
  return (await score(query, texts, language)).top(texts.length, [], byPosition).map(({ row }) => texts[row]);
}
