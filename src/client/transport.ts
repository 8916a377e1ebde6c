// One exchange with a server, and nothing of what it means.
import type { Upload } from "./backend.js";

export interface HttpRequest {
  readonly method: string;
  readonly url: string;
  /** By names in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Upload;
  readonly signal: AbortSignal;
}

export interface HttpReply {
  readonly status: number;
  readonly header: (name: string) => string | undefined;
  /** Leaving its loop hangs up. */
  readonly body: AsyncIterable<Uint8Array>;
}

/** It follows no redirect. It and its reply's body fail with a `ConnectionFailure` when the network does. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

export class ConnectionFailure extends Error {
  /** Unless `mayHaveArrived`, the server has seen nothing of the request. */
  constructor(
    reason: string,
    readonly mayHaveArrived: boolean,
    cause: unknown,
  ) {
    super(reason, { cause });
  }
}
