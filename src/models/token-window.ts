/** The part of a tokenizer that the models need. It neither pads nor truncates, whatever its files say. */
export interface TextTokenizer {
  /** With an opening and a closing special token. */
  encode(text: string): { readonly ids: number[] };
}

export interface TokenWindow {
  readonly ids: readonly number[];
  /** For each token, 0 in the first text of a pair and 1 in the second. Absent for a lone text. */
  readonly typeIds?: readonly number[];
  readonly truncated: boolean;
}

/** Prose fills a window and the margin with about this many characters for each of the window's tokens. */
const FIRST_CHARACTERS_PER_TOKEN = 8;
/** A cut changes only the tokens of the word that it splits, and WordPiece gives a word at most 100. */
const MARGIN_TOKENS = 100;
const SPECIAL_TOKENS_OF_PAIR = 3;

/** The tokens that the model reads of `text`, found by tokenizing little more of it than they cover. */
export function tokenWindow(tokenizer: TextTokenizer, text: string, windowTokens: number): TokenWindow {
  for (let length = windowTokens * FIRST_CHARACTERS_PER_TOKEN; ; length *= 2) {
    const { ids } = tokenizer.encode(text.slice(0, length));
    if (length < text.length && ids.length <= windowTokens + MARGIN_TOKENS) continue;
    if (ids.length <= windowTokens) return { ids, truncated: false };
    // The model was trained on texts that end in the closing token.
    return { ids: [...ids.slice(0, windowTokens - 1), ids.at(-1)!], truncated: true };
  }
}

/**
 * Joins two texts' windows as BERT reads a pair. If they do not fit, the longer text loses its end, and both do once
 * they are equally long.
 *
 *     [CLS] first [SEP] second [SEP]
 *     0     0...  0     1...   1      type ids
 */
export function pairWindow(first: TokenWindow, second: TokenWindow, windowTokens: number): TokenWindow {
  const [a, b] = [first.ids.slice(1, -1), second.ids.slice(1, -1)];
  const room = windowTokens - SPECIAL_TOKENS_OF_PAIR;
  // An odd token goes to the longer text.
  const half = a.length > b.length ? Math.ceil(room / 2) : Math.floor(room / 2);
  const keptOfA = a.slice(0, Math.max(half, room - b.length));
  const keptOfB = b.slice(0, room - keptOfA.length);
  const [opening, closing] = [first.ids[0]!, first.ids.at(-1)!];
  const ids = [opening, ...keptOfA, closing, ...keptOfB, closing];
  const secondStart = ids.length - keptOfB.length - 1;
  return { ids, typeIds: ids.map((_, i) => Number(i >= secondStart)), truncated: a.length + b.length > room };
}
