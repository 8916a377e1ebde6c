import { loadTokenizer } from "./tokenizer.js";

/** Where a model's tokenizer is, as plain data that can be sent to another process. */
export type TokenizerSource =
  | { readonly kind: "files"; readonly tokenizer: string; readonly tokenizerConfig: string }
  /** For a model whose tokenizer is unknown: no token is shorter than a byte. */
  | { readonly kind: "bytes" };

/** How many tokens a text has, without those that the model adds to every text. */
export type TokenCounter = (text: string) => number;

/** Loads no model runtime, so any process can count. */
export async function loadTokenCounter(source: TokenizerSource): Promise<TokenCounter> {
  if (source.kind === "bytes") return (text) => Buffer.byteLength(text);
  const tokenizer = await loadTokenizer(source);
  return (text) => tokenizer.count(text);
}
