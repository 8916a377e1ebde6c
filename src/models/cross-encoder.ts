import type { Reranked, RerankRequest } from "./protocol.js";
import { pairWindow, tokenWindow } from "./token-window.js";
import type { Transformer } from "./transformer.js";

/** A text's score is the sigmoid of the one logit that the model gives it beside the query. */
export async function scorePairs(transformer: Transformer, { query, texts }: RerankRequest): Promise<Reranked> {
  const { tokenizer, model } = transformer;
  const windowOf = (text: string) => tokenWindow(tokenizer, text, model.windowTokens);
  const first = windowOf(query);
  const pairs = texts.map((text) => pairWindow(first, windowOf(text), model.windowTokens));
  // Single precision would round the scores of good passages together, just below 1.
  const scores = new Float64Array(texts.length);
  for await (const [position, logits] of transformer.outputs(pairs, () => [1])) {
    scores[position] = 1 / (1 + Math.exp(-logits[0]!));
  }
  return { scores, truncated: Uint8Array.from(pairs, ({ truncated }) => Number(truncated)) };
}
