import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import type { S3, S3ClientConfig } from "@aws-sdk/client-s3";
import pLimit from "p-limit";
import { type Runtime, backOff, systemRuntime } from "../../base/runtime.js";
import { type Failure, classify } from "./failures.js";
import { usualRegion } from "./region.js";

const MAX_REQUESTS = 256;
const MAX_ATTEMPTS = 9;
/** Silence is dear: each such attempt has already cost a whole timeout. */
const MAX_TIMEOUTS = 3;
const DEFAULT_TIMEOUT_MS = 30_000;
const UPLOAD_BYTES_PER_MS = 100;
/** Closing an idle socket before the server does avoids resets, which leave a conditional write unknown. */
const IDLE_SOCKET_MS = 5_000;

export interface ConnectionOptions {
  /** Default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the profile's; otherwise AWS itself. */
  readonly endpoint?: string;
  /** Default: AWS_REGION, AWS_DEFAULT_REGION or the profile's; otherwise us-east-1. */
  readonly region?: string;
  /** Default: true when there is an endpoint. */
  readonly pathStyle?: boolean;
  /** Default: the SDK's chain. */
  readonly credentials?: S3ClientConfig["credentials"];
  /** How long a request may go without an answer, or a download without a byte. */
  readonly timeoutMs?: number;
  /** Times the pauses between attempts. */
  readonly runtime?: Runtime;
}

/** One try at a request. */
export interface Attempt {
  readonly s3: S3;
  /** The second argument of the SDK's call. */
  readonly options: { readonly abortSignal: AbortSignal };
  /** Starts the timeout afresh. */
  progress(): void;
}

export interface RequestTraits {
  /** False if it must not be sent again after an attempt that may have landed. Default: true. */
  readonly repeatable?: boolean;
  /** Added to the timeout. */
  readonly extraMs?: number;
}

export type Reply<T> = { readonly ok: true; readonly value: T } | { readonly ok: false; readonly failure: Failure };

/** Sends requests to S3, with a timeout on each attempt and backoff between them. The SDK itself never retries. */
export class S3Connection {
  private readonly options: ConnectionOptions;
  private readonly limit = pLimit(MAX_REQUESTS);
  private client: Promise<S3> | undefined;
  private closed = false;

  constructor(options: ConnectionOptions) {
    this.options = options;
  }

  async send<T>(request: (attempt: Attempt) => Promise<T>, traits: RequestTraits = {}): Promise<Reply<T>> {
    const { repeatable = true, extraMs = 0 } = traits;
    const { timeoutMs = DEFAULT_TIMEOUT_MS, runtime = systemRuntime } = this.options;
    const s3 = await (this.client ??= createClient(this.options));
    for (let attempts = 1, timeouts = 0; ; attempts++) {
      try {
        // The timer starts inside the limit: waiting for a turn is not the server's fault.
        return { ok: true, value: await this.limit(timed, s3, request, timeoutMs + extraMs) };
      } catch (error) {
        const failure = classify(error);
        if (error instanceof Silence) timeouts++;
        const mayRepeat = failure.verdict === "deferred" || (failure.verdict === "uncertain" && repeatable);
        const spent = attempts >= MAX_ATTEMPTS || timeouts >= MAX_TIMEOUTS || this.closed;
        if (!mayRepeat || spent) return { ok: false, failure };
      }
      await backOff(runtime, attempts - 1);
    }
  }

  /** Cuts off every request but the `awaited` ones. None is tried again. */
  async close(awaited: Iterable<Promise<unknown>> = []): Promise<void> {
    this.closed = true;
    await Promise.allSettled(awaited);
    (await this.client)?.destroy();
  }
}

/** An upload shows no progress, so it gets the time that it would need on a slow line. */
export function uploadMs(body: Uint8Array): number {
  return body.length / UPLOAD_BYTES_PER_MS;
}

class Silence extends Error {}

/** Raced as well as aborted, because the signal does not reach every step: the search for credentials ignores it. */
async function timed<T>(s3: S3, request: (attempt: Attempt) => Promise<T>, timeoutMs: number): Promise<T> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Silence(`nothing arrived for ${Math.round(timeoutMs)} ms`));
      controller.abort();
    }, timeoutMs);
  });
  try {
    const options = { abortSignal: controller.signal };
    return await Promise.race([request({ s3, options, progress: () => timer?.refresh() }), silence]);
  } finally {
    clearTimeout(timer);
  }
}

async function createClient({ endpoint, region, pathStyle, credentials }: ConnectionOptions): Promise<S3> {
  // Loaded here, so that a start on a local folder does not pay for it.
  const { S3 } = await import("@aws-sdk/client-s3");
  // A client with no settings reports what the environment and the profile say.
  const { config } = new S3({});
  const agentOptions = { keepAlive: true, maxSockets: MAX_REQUESTS, timeout: IDLE_SOCKET_MS };
  const settings: S3ClientConfig = {
    endpoint,
    credentials,
    region: region || (await usualRegion(config.region)),
    forcePathStyle: pathStyle ?? Boolean(endpoint ?? (await config.serviceConfiguredEndpoint?.())),
    maxAttempts: 1,
    // The signature already covers a hash of the body, and many servers lack the newer checksum headers.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    expectContinueHeader: false,
    requestHandler: { httpAgent: new HttpAgent(agentOptions), httpsAgent: new HttpsAgent(agentOptions) },
  };
  return new S3(settings);
}
