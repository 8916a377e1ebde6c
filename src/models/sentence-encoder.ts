import type { Embedded, EmbedRequest } from "./protocol.js";
import { tokenWindow } from "./token-window.js";
import type { Transformer } from "./transformer.js";

/** A text's vector is the mean of its tokens' states. */
export async function embedTexts(transformer: Transformer, { texts, dimension }: EmbedRequest): Promise<Embedded> {
  const windows = texts.map((text) => tokenWindow(transformer.tokenizer, text, transformer.model.windowTokens));
  const values = new Float32Array(texts.length * dimension);
  for await (const [position, states] of transformer.outputs(windows, (width) => [width, dimension])) {
    const unpadded = states.subarray(0, windows[position]!.ids.length * dimension);
    values.set(normalizedMean(unpadded, dimension), position * dimension);
  }
  return { values, truncated: Uint8Array.from(windows, ({ truncated }) => Number(truncated)) };
}

/** The mean of the rows of `states`, scaled to unit length. Scaling the sum gives the same direction. */
function normalizedMean(states: Float32Array, dimension: number): Float64Array {
  const sum = new Float64Array(dimension);
  for (let start = 0; start < states.length; start += dimension) {
    for (let i = 0; i < dimension; i++) sum[i]! += states[start + i]!;
  }
  const norm = Math.sqrt(sum.reduce((total, value) => total + value * value, 0));
  return sum.map((value) => value / norm);
}
