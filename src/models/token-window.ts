/** The part of a tokenizer that embedding needs. It neither pads nor truncates, whatever its files say. */
export interface TextTokenizer {
  /** With an opening and a closing special token. */
  encode(text: string): { readonly ids: number[] };
}

export interface TokenWindow {
  readonly ids: readonly number[];
  readonly truncated: boolean;
}

/** Prose fills a window and the margin with about this many characters for each of the window's tokens. */
const FIRST_CHARACTERS_PER_TOKEN = 8;
/** A cut changes only the tokens of the word that it splits, and WordPiece gives a word at most 100. */
const MARGIN_TOKENS = 100;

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
