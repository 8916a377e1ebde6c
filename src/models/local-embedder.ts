import type { EmbedderSpec } from "./catalog.js";
import type { Embedder } from "./embedder.js";
import type { LocalModel } from "./local-model.js";
import type { EmbedRequest } from "./protocol.js";

export function localEmbedder({ name, dimension }: EmbedderSpec, model: LocalModel): Embedder {
  return {
    model: name,
    dimension,
    async embed(texts, purpose) {
      const { values, truncated } = await model.run<EmbedRequest, Float32Array>({
        purpose,
        texts,
        request: (share) => ({ kind: "embed", texts: share, dimension }),
        // A copy, so that a vector that is kept does not hold the whole message in memory.
        valueAt: (result, row) => result.values.slice(row * dimension, (row + 1) * dimension),
      });
      return { vectors: values, truncated };
    },
  };
}
