import type { ModelTokenizer } from "./tokenizer.js";

/** Where tokens reach across blanks, a text's first word can have more of them after a prefix than it has alone. */
const JOIN_TOKENS = 4;
/** What a model with an unknown tokenizer may add: an opening and a closing token, and a mark before the first word. */
const UNKNOWN_SPECIAL_TOKENS = 3;

/** How many of a window's tokens are left for a text, after the special tokens and `prefix`. */
export function textBudget(windowTokens: number, prefix: string, tokenizer: ModelTokenizer | undefined): number {
  if (!tokenizer) return windowTokens - UNKNOWN_SPECIAL_TOKENS - Buffer.byteLength(prefix);
  const joinsCleanly = prefix === "" || (tokenizer.wordByWord && /[ \t\n]$/.test(prefix));
  return windowTokens - tokenizer.encode(prefix).ids.length - (joinsCleanly ? 0 : JOIN_TOKENS);
}
