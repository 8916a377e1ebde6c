import { readFile } from "node:fs/promises";
import { z } from "zod";
import { loadModelFile } from "./load-model-file.js";
import type { TextTokenizer } from "./token-window.js";

export interface TokenizerFiles {
  readonly tokenizer: string;
  readonly tokenizerConfig: string;
}

export interface ModelTokenizer extends TextTokenizer {
  /** Without the special tokens. */
  count(text: string): number;
  /** Whether two texts joined by a blank always have the tokens of the one, then those of the other. */
  readonly wordByWord: boolean;
}

const MAX_CACHED_WORDS = 50_000;
const MAX_CACHED_WORD_LENGTH = 48;
/** Not `\s`: BERT deletes some of those characters, and so joins the words around them. */
const BLANKS = /[ \t\n\r]+/;

/** BERT's scheme, in which nothing reaches across a blank. */
const WORD_BY_WORD = z.object({
  normalizer: z.object({ type: z.literal("BertNormalizer") }),
  pre_tokenizer: z.object({ type: z.literal("BertPreTokenizer") }),
  model: z.object({ type: z.literal("WordPiece"), fuse_unk: z.literal(false).optional() }),
  added_tokens: z.array(z.object({ content: z.string().regex(/^[!-~]+$/) })),
});

export async function loadTokenizer(files: TokenizerFiles): Promise<ModelTokenizer> {
  const { Tokenizer } = await import("@huggingface/tokenizers");
  const config = await loadModelFile(files.tokenizerConfig, readObject);
  return loadModelFile(files.tokenizer, async (path) => {
    const definition = await readObject(path);
    const tokenizer = new Tokenizer(definition, config);
    const encode = (text: string): { ids: number[] } => tokenizer.encode(text);
    const bareIds = (text: string): number[] => tokenizer.encode(text, { add_special_tokens: false }).ids;
    const special = encode("").ids;
    if (special.length === 2 && WORD_BY_WORD.safeParse(definition).success) return byWords(bareIds, special);
    return { encode, count: (text) => bareIds(text).length, wordByWord: false };
  });
}

/** Remembers each word's tokens, because the library is slow and most words of a text have been seen before. */
function byWords(bareIds: (text: string) => number[], [opening, closing]: number[]): ModelTokenizer {
  const known = new Map<string, number[]>();
  const idsOf = (word: string): number[] => {
    let ids = known.get(word);
    if (ids) return ids;
    ids = bareIds(word);
    if (word.length > MAX_CACHED_WORD_LENGTH) return ids;
    if (known.size >= MAX_CACHED_WORDS) known.clear();
    // A copy, because a piece of a string keeps the whole string in memory.
    known.set(structuredClone(word), ids);
    return ids;
  };
  return {
    wordByWord: true,
    count: (text) => text.split(BLANKS).reduce((total, word) => total + idsOf(word).length, 0),
    encode(text) {
      const ids = [opening!];
      for (const word of text.split(BLANKS)) for (const id of idsOf(word)) ids.push(id);
      ids.push(closing!);
      return { ids };
    },
  };
}

async function readObject(path: string): Promise<object> {
  return JSON.parse(await readFile(path, "utf8"));
}
