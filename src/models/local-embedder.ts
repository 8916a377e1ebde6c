import type { ModelFiles } from "./catalog.js";
import type { Embedder, EmbedderTraits, Pooling } from "./embedder.js";
import type { LocalModel } from "./local-model.js";
import type { EmbedRequest } from "./protocol.js";

/** One turn's worth. On a CPU, four chunks at once cost a tenth less than one by one, and more gain nothing. */
const BATCH_TEXTS = 4;
/** One call runs while the caller handles the other's result. */
const PARALLEL_CALLS = 2;

export interface LocalEmbedderSpec extends EmbedderTraits {
  readonly pooling: Pooling;
  /** Special tokens and prefix included. */
  readonly windowTokens: number;
}

export function localEmbedder(
  { name, dimension, fingerprint, maxTextTokens, pooling, prefixes }: LocalEmbedderSpec,
  model: LocalModel,
  findFiles: () => Promise<ModelFiles<string>>,
): Embedder {
  return {
    model: name,
    dimension,
    fingerprint,
    maxTextTokens,
    batchTexts: BATCH_TEXTS,
    parallelCalls: PARALLEL_CALLS,
    async tokenizer() {
      const { tokenizer, tokenizerConfig } = await findFiles();
      return { kind: "files", tokenizer, tokenizerConfig };
    },
    async embed(texts, purpose) {
      const { values, truncated } = await model.run<EmbedRequest, Float32Array>({
        purpose,
        texts,
        lead: prefixes[purpose],
        request: (share, prefix) => ({ kind: "embed", texts: share, prefix, pooling, dimension }),
        // A copy, so that a vector that is kept does not hold the whole message in memory.
        valueAt: (result, row) => result.values.slice(row * dimension, (row + 1) * dimension),
      });
      return { vectors: values, truncated };
    },
  };
}
