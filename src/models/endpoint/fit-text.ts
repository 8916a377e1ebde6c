import type { TokenCounter } from "../token-counter.js";

export interface FittedText {
  readonly text: string;
  readonly tokens: number;
  readonly truncated: boolean;
}

const FIRST_CHARACTERS_PER_TOKEN = 8;
/** Bounds the work on a text that yields next to no tokens, such as megabytes of blanks. */
const MAX_CHARACTERS_PER_TOKEN = 256;

/** `text`, or a start of it that has at most `maxTokens`. Endpoints refuse a longer text, or cut it without a word. */
export function fitText(text: string, maxTokens: number, count: TokenCounter): FittedText {
  const startOf = (length: number): FittedText => {
    const splitsPair = length > 0 && text.codePointAt(length - 1)! > 0xffff;
    const start = text.slice(0, splitsPair ? length - 1 : length);
    return { text: start, tokens: count(start), truncated: length < text.length };
  };
  let [fits, overflows] = [0, maxTokens * FIRST_CHARACTERS_PER_TOKEN];
  for (let start; (start = startOf(overflows)).tokens <= maxTokens; [fits, overflows] = [overflows, overflows * 2]) {
    if (!start.truncated || overflows >= maxTokens * MAX_CHARACTERS_PER_TOKEN) return start;
  }
  overflows = Math.min(overflows, text.length);
  while (overflows - fits > 1) {
    const middle = Math.floor((fits + overflows) / 2);
    if (startOf(middle).tokens <= maxTokens) fits = middle;
    else overflows = middle;
  }
  return startOf(fits);
}
