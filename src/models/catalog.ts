import { quote, SeracError } from "../base/errors.js";
import type { Pooling, Prefixes } from "./embedder.js";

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

interface PinnedModel {
  readonly name: string;
  readonly repository: string;
  /** The commit that the files were pinned at. */
  readonly revision: string;
  readonly files: ModelFiles<PinnedFile>;
  /** The most tokens that the model reads at once, special tokens included. */
  readonly windowTokens: number;
  /** A question whose best cosine or score is lower has nothing relevant. docs/rag.md has the measurement. */
  readonly minRelevance: number;
}

export interface EmbedderSpec extends PinnedModel {
  readonly kind: "embedder";
  readonly dimension: number;
  readonly pooling: Pooling;
  readonly prefixes: Prefixes;
  /** The window, less the special tokens and those of the passage prefix. */
  readonly maxTextTokens: number;
}

export interface RerankerSpec extends PinnedModel {
  readonly kind: "reranker";
}

export type ModelSpec = EmbedderSpec | RerankerSpec;

export const DEFAULT_MODEL = "all-MiniLM-L6-v2";
export const DEFAULT_RERANKER = "ms-marco-MiniLM-L6-v2";

// Files are pinned because stored vectors are comparable only with vectors from the very same weights.
const CATALOG: readonly ModelSpec[] = [
  {
    kind: "embedder",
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
    maxTextTokens: 254,
    minRelevance: 0.3,
    pooling: "mean",
    prefixes: { query: "", passage: "" },
  },
  {
    kind: "reranker",
    name: DEFAULT_RERANKER,
    repository: "cross-encoder/ms-marco-MiniLM-L6-v2",
    revision: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    files: {
      tokenizer: {
        path: "tokenizer.json",
        sizeBytes: 711_396,
        sha256: "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
      },
      tokenizerConfig: {
        path: "tokenizer_config.json",
        sizeBytes: 1_330,
        sha256: "a5c2e5a7b1a29a0702cd28c08a399b5ecc110c263009d17f7e3b415f25905fd8",
      },
      weights: {
        path: "onnx/model.onnx",
        sizeBytes: 91_011_230,
        sha256: "5d3e70fd0c9ff14b9b5169a51e957b7a9c74897afd0a35ce4bd318150c1d4d4a",
      },
    },
    windowTokens: 512,
    minRelevance: 0.001,
  },
];

const KIND_NAMES = {
  embedder: { one: "an embedding model", many: "embedding models" },
  reranker: { one: "a reranker", many: "rerankers" },
};

export function catalogModel(name: string): ModelSpec | undefined {
  return CATALOG.find((known) => known.name === name);
}

export function catalogNames(): string[] {
  return CATALOG.map(({ name }) => name);
}

/** `defined` names the operator's own embedding models, for the message when the catalog lacks `name`. */
export function modelNamed<Kind extends ModelSpec["kind"]>(
  kind: Kind,
  name: string,
  defined: readonly string[] = [],
): Extract<ModelSpec, { kind: Kind }> {
  const ofKind = CATALOG.filter((known): known is Extract<ModelSpec, { kind: Kind }> => known.kind === kind);
  const spec = ofKind.find((known) => known.name === name);
  if (spec) return spec;
  const all = [...CATALOG, ...defined.map((own) => ({ kind: "embedder" as const, name: own }))];
  const other = all.find((known) => known.name === name);
  const problem = other
    ? `${quote(name)} is ${KIND_NAMES[other.kind].one}, not ${KIND_NAMES[kind].one}`
    : `there is no model named ${quote(name)}`;
  const advice = kind === "embedder" && !other ? ", and --models defines others" : "";
  const names = all
    .filter((known) => known.kind === kind)
    .map((known) => quote(known.name))
    .join(", ");
  throw new SeracError("invalid", `${problem}; the known ${KIND_NAMES[kind].many} are ${names}${advice}`);
}

export function pinnedFilesOf({ files }: ModelSpec): PinnedFile[] {
  return [files.tokenizerConfig, files.tokenizer, files.weights];
}
