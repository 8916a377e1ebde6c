import { quote, SeracError } from "../base/errors.js";

export interface PinnedFile {
  /** Within the model's repository. */
  readonly path: string;
  readonly sizeBytes: number;
  readonly sha256: string;
}

/** The files that make a model. */
export interface ModelFiles<File> {
  readonly tokenizer: File;
  readonly tokenizerConfig: File;
  readonly weights: File;
}

export interface ModelSpec {
  readonly name: string;
  readonly repository: string;
  /** The commit that the files were pinned at. */
  readonly revision: string;
  readonly files: ModelFiles<PinnedFile>;
  readonly dimension: number;
  /** The most tokens that the model reads of one text, special tokens included. */
  readonly windowTokens: number;
}

export const DEFAULT_MODEL = "all-MiniLM-L6-v2";
export const DEFAULT_RERANKER = "ms-marco-MiniLM-L6-v2";

// Files are pinned because stored vectors are comparable only with vectors from the very same weights.
const CATALOG: readonly ModelSpec[] = [
  {
    name: DEFAULT_MODEL,
    repository: "Xenova/all-MiniLM-L6-v2",
    revision: "751bff37182d3f1213fa05d7196b954e230abad9",
    files: {
      tokenizer: {
        path: "tokenizer.json",
        sizeBytes: 711_661,
        sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
      },
      tokenizerConfig: {
        path: "tokenizer_config.json",
        sizeBytes: 366,
        sha256: "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3",
      },
      // fp32, because a quantized model's vector for a text depends on the rest of its batch.
      weights: {
        path: "onnx/model.onnx",
        sizeBytes: 90_387_606,
        sha256: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
      },
    },
    dimension: 384,
    // As in sentence-transformers. The model's two tokenizer files say 128 and 512; neither is used.
    windowTokens: 256,
  },
];

export function modelNamed(name: string): ModelSpec {
  const spec = CATALOG.find((known) => known.name === name);
  if (spec) return spec;
  const names = CATALOG.map((known) => quote(known.name)).join(", ");
  throw new SeracError("invalid", `there is no model named ${quote(name)}; the known models are ${names}`);
}

export function pinnedFilesOf({ files }: ModelSpec): PinnedFile[] {
  return [files.tokenizerConfig, files.tokenizer, files.weights];
}
