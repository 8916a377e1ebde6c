// A chat model's tokenizer is unknown, and running any would cost more than the search. docs/rag.md has the error.

/** Weights are in twentieths of a token. */
const UNIT = 20;
const ASCII_WEIGHTS = Uint8Array.from({ length: 0x80 }, (_, code) => {
  const character = String.fromCharCode(code);
  if (/[a-z]/.test(character)) return 5;
  if (/[A-Z]/.test(character)) return 9;
  if (/\d/.test(character)) return 16;
  return /[ \t]/.test(character) ? 2 : 12;
});
/** Of the characters that UTF-8 writes in two bytes, and of the others. */
const ALPHABETIC_WEIGHT = 12;
const WIDE_WEIGHT = 24;

function weightOf(code: number): number {
  return code < 0x80 ? ASCII_WEIGHTS[code]! : code < 0x800 ? ALPHABETIC_WEIGHT : WIDE_WEIGHT;
}

export function estimateTokens(text: string, start = 0, end = text.length): number {
  let weight = 0;
  for (let at = start; at < end; at++) weight += weightOf(text.charCodeAt(at));
  return Math.ceil(weight / UNIT);
}

/** The length of the longest beginning that has at most this many tokens. */
export function lengthWithin(text: string, tokens: number): number {
  let room = tokens * UNIT;
  for (let at = 0; at < text.length; at++) if ((room -= weightOf(text.charCodeAt(at))) < 0) return at;
  return text.length;
}
