// The messages between Serac and its embedding process. One request is in flight at a time, so none needs an id.
import type { ErrorCode } from "../base/errors.js";
import type { ModelFiles } from "./catalog.js";

export interface LoadRequest {
  readonly kind: "load";
  readonly files: ModelFiles<string>;
  readonly dimension: number;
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
}

export interface Embedded {
  /** The texts' vectors, end to end. */
  readonly values: Float32Array;
  /** 1 for each text that outran the window. */
  readonly truncated: Uint8Array;
}

export type Request = LoadRequest | EmbedRequest;

export interface Results {
  readonly load: Loaded;
  readonly embed: Embedded;
}

export type Reply =
  | { readonly ok: true; readonly result: Loaded | Embedded }
  | { readonly ok: false; readonly code: ErrorCode; readonly message: string };
