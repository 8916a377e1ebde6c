import { SeracError } from "../base/errors.js";
import type { Embedded, EmbedRequest } from "./protocol.js";
import { tokenWindow } from "./token-window.js";
import type { Transformer } from "./transformer.js";
import { unitVector } from "./unit-vector.js";

/** A text's vector points as the mean of its tokens' states does, or as the state of its opening token. */
export async function embedTexts(transformer: Transformer, request: EmbedRequest): Promise<Embedded> {
  const { texts, prefix, pooling, dimension } = request;
  const { tokenizer, model } = transformer;
  const windows = texts.map((text) => tokenWindow(tokenizer, prefix + text, model.windowTokens));
  const values = new Float32Array(texts.length * dimension);
  for await (const [position, states] of transformer.outputs(windows, (width) => [width, dimension])) {
    const pooledTokens = pooling === "cls" ? 1 : windows[position]!.ids.length;
    const vector = unitVector(sumOfRows(states.subarray(0, pooledTokens * dimension), dimension));
    if (!vector) {
      throw new SeracError(
        "unavailable",
        `the model file "${model.files.weights}" gave a vector that is zero or not finite; use an fp32 export of the model`,
      );
    }
    values.set(vector, position * dimension);
  }
  return { values, truncated: Uint8Array.from(windows, ({ truncated }) => Number(truncated)) };
}

function sumOfRows(states: Float32Array, dimension: number): Float64Array {
  const sum = new Float64Array(dimension);
  for (let start = 0; start < states.length; start += dimension) {
    for (let i = 0; i < dimension; i++) sum[i]! += states[start + i]!;
  }
  return sum;
}
