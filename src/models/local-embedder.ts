import type { EmbedderSpec, ModelFiles } from "./catalog.js";
import type { Embedder } from "./embedder.js";
import { fingerprintOf } from "./fingerprint.js";
import type { LocalModel } from "./local-model.js";
import type { EmbedRequest } from "./protocol.js";

export function localEmbedder(
  { name, dimension, windowTokens, files }: EmbedderSpec,
  model: LocalModel,
  findFiles: () => Promise<ModelFiles<string>>,
): Embedder {
  return {
    model: name,
    dimension,
    fingerprint: fingerprintOf({
      identity: [files.tokenizer.sha256, files.weights.sha256],
      pooling: "mean",
      prefixes: { query: "", passage: "" },
      dimension,
    }),
    maxTextTokens: windowTokens - 2,
    batchTexts: 16,
    parallelCalls: 2,
    async tokenizer() {
      const { tokenizer, tokenizerConfig } = await findFiles();
      return { kind: "files", tokenizer, tokenizerConfig };
    },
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
