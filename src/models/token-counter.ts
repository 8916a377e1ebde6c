/** Where a model's tokenizer is, as plain data that can be sent to another process. */
export type TokenizerSource =
  | { readonly kind: "files"; readonly tokenizer: string; readonly tokenizerConfig: string }
  /** For a model whose tokenizer is unknown: no token is shorter than a byte. */
  | { readonly kind: "bytes" };

/** How many tokens a text has, without those that the model adds to every text. */
export type TokenCounter = (text: string) => number;
