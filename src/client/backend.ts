// What lies behind a `Serac`: a server, or an engine in this process.
import type { JsonObject } from "../base/json.js";
import type { OperationName } from "../contract/endpoints.js";
import type { Narrowing } from "./end-user.js";

/** Bytes to send, which can be read any number of times. */
export interface Upload {
  readonly size: number;
  read(): AsyncIterable<Uint8Array>;
  /** The same bytes, if they are a Blob's. */
  readonly blob?: Blob;
}

export interface Call {
  readonly name: OperationName;
  /** The backend's to keep. Its path's parts have been checked. */
  readonly request: JsonObject;
  readonly upload?: Upload;
  /** The same object for all the calls of one view. */
  readonly narrowing?: Narrowing;
  readonly signal: AbortSignal;
}

/** The reply of an operation that gives bytes. Its other properties reach the caller too. */
export interface Content {
  readonly body: AsyncIterable<Uint8Array>;
  readonly contentType?: string;
}

export interface Backend {
  /** Resolves to the reply, to `Content`, or to an async iterable of events: whichever the endpoint gives. */
  perform(call: Call): Promise<unknown>;
  /** `idle` settles when the calls under way have. */
  close?(idle: Promise<unknown>): Promise<void>;
}
