// The messages between Serac and an inference process. One request is in flight at a time, so none needs an id.
import type { ErrorCode } from "../base/errors.js";
import type { ModelFiles } from "./catalog.js";
import type { Pooling } from "./embedder.js";

export interface LoadRequest {
  readonly kind: "load";
  readonly files: ModelFiles<string>;
  readonly windowTokens: number;
  readonly threads: number;
  /** Why the native runtime must not be tried, if it is known to fail. */
  readonly nativeFailure: string | undefined;
}

export interface Loaded {
  /** Why the model runs on WASM, if it does. */
  readonly nativeFailure: string | undefined;
}

export interface EmbedRequest {
  readonly kind: "embed";
  readonly texts: readonly string[];
  readonly prefix: string;
  readonly pooling: Pooling;
  readonly dimension: number;
}

export interface Embedded {
  /** The texts' vectors, end to end. */
  readonly values: Float32Array;
  /** 1 for each text that outran the window. */
  readonly truncated: Uint8Array;
}

export interface RerankRequest {
  readonly kind: "rerank";
  readonly query: string;
  readonly texts: readonly string[];
}

export interface Reranked {
  readonly scores: Float64Array;
  /** 1 for each text that, with the query, outran the window. */
  readonly truncated: Uint8Array;
}

export type WorkRequest = EmbedRequest | RerankRequest;
export type Request = LoadRequest | WorkRequest;

export interface Results {
  readonly load: Loaded;
  readonly embed: Embedded;
  readonly rerank: Reranked;
}

export type Reply =
  | { readonly ok: true; readonly result: Results[keyof Results] }
  | { readonly ok: false; readonly code: ErrorCode; readonly message: string };
