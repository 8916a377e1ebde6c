import { Readable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import * as Sdk from "@aws-sdk/client-s3vectors";
import { MIB } from "../base/bytes.js";
import { messageOf, SeracError } from "../base/errors.js";
import { lazy } from "../base/lazy.js";
import { pauseAfter } from "../client/retries.js";
import { classify, type Failure } from "../storage/s3/failures.js";
import { usualRegion } from "../storage/s3/region.js";

/** With their pauses, about a minute. */
const MAX_ATTEMPTS = 16;
/** For silence, which costs a timeout each time, and for a source that has never answered, which may be mistyped. */
const FEW_ATTEMPTS = 3;
const SILENCE_MS = 60_000;
const MAX_REPLY_BYTES = 256 * MIB;

export interface ConnectionOptions {
  /** By default the environment's or the profile's, and otherwise AWS itself. Likewise the region. */
  readonly endpoint?: string;
  readonly region?: string;
  /** How long an attempt may go without a byte. */
  readonly silenceMs?: number;
  readonly pauseMs?: (failures: number) => number | undefined;
}

type Command<Input extends Sdk.ServiceInputTypes, Output extends Sdk.ServiceOutputTypes> = Sdk.$Command<
  Input,
  Output,
  Sdk.S3VectorsClientResolvedConfig,
  Sdk.ServiceInputTypes,
  Sdk.ServiceOutputTypes
>;

/** The source finds fault with a request: in a listing, with its token. */
export class Refusal extends SeracError {}

class Silence extends Error {}

/**
 * Requests to an S3 Vectors endpoint. The SDK finds the credentials, signs, and reads errors. It does not retry, and it
 * does not read a success, in whose metadata it would round 64-bit integers and drop a field named `__proto__`.
 */
export class SourceConnection {
  /** Where requests go. The SDK works it out for the first. */
  host = "the source";
  private hasAnswered = false;
  private readonly sdk: Sdk.S3VectorsClient;

  constructor(private readonly options: ConnectionOptions) {
    const { endpoint, region } = options;
    const usual = lazy(() => usualRegion(() => new Sdk.S3VectorsClient({}).config.region()));
    this.sdk = new Sdk.S3VectorsClient({ endpoint, region: region ?? usual, maxAttempts: 1 });
  }

  /** Resolves to the reply's body. `what` is such as `list "shop/items"`. */
  async send<Input extends Sdk.ServiceInputTypes, Output extends Sdk.ServiceOutputTypes>(
    what: string,
    command: () => Command<Input, Output>,
    signal: AbortSignal,
  ): Promise<string> {
    const { pauseMs = pauseAfter } = this.options;
    for (let attempts = 1, silences = 0; ; attempts++) {
      signal.throwIfAborted();
      try {
        return await this.attempt(command(), signal);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof SeracError) throw error;
        if (error instanceof Silence) silences++;
        const failure = classify(error);
        const isSpent = attempts >= (this.hasAnswered ? MAX_ATTEMPTS : FEW_ATTEMPTS) || silences >= FEW_ATTEMPTS;
        if (isSpent || failure.verdict === "rejected") throw explain(`${what} at ${this.host}`, failure);
      }
      // The loop's first line throws the signal's own reason.
      await delay(pauseMs(attempts - 1), undefined, { signal }).catch(() => {});
    }
  }

  close(): void {
    this.sdk.destroy();
  }

  private async attempt<Input extends Sdk.ServiceInputTypes, Output extends Sdk.ServiceOutputTypes>(
    command: Command<Input, Output>,
    signal: AbortSignal,
  ): Promise<string> {
    const { silenceMs = SILENCE_MS } = this.options;
    const cut = new AbortController();
    const stop = (): void => cut.abort();
    signal.addEventListener("abort", stop);
    const timer = setTimeout(stop, silenceMs);
    let text = "";
    command.middlewareStack.add(
      (next) => async (args) => {
        // At this step the SDK holds its HTTP request and response, which it types as unknown.
        const { hostname, port } = args.request as { hostname: string; port?: number };
        this.host = port ? `${hostname}:${port}` : hostname;
        const result = await next(args);
        const response = result.response as { statusCode: number; body: Readable };
        this.hasAnswered = true;
        if (response.statusCode >= 300) return result;
        text = await readReply(response.body, () => timer.refresh());
        response.body = Readable.from([Buffer.from("{}")]);
        return result;
      },
      { step: "deserialize", priority: "low" },
    );
    try {
      await this.sdk.send(command, { abortSignal: cut.signal });
      return text;
    } catch (error) {
      throw cut.signal.aborted ? new Silence(`nothing arrived for ${silenceMs} ms`) : error;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
    }
  }
}

async function readReply(body: AsyncIterable<Uint8Array>, onChunk: () => void): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    onChunk();
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes <= MAX_REPLY_BYTES) continue;
    throw new SeracError("unsupported", `the source sent a reply of more than ${MAX_REPLY_BYTES} bytes`);
  }
  return Buffer.concat(chunks).toString();
}

function explain(what: string, failure: Failure): SeracError {
  const { status, name, cause } = failure;
  const detail = [status, status && name, messageOf(cause).split("\n")[0]].filter(Boolean).join(" ");
  const message = `cannot ${what}: ${adviceFor(failure)} (${detail})`;
  if (name === "ValidationException") return new Refusal("invalid", message, { cause });
  return new SeracError(name === "NotFoundException" ? "not_found" : "unavailable", message, { cause });
}

function adviceFor({ verdict, status, name }: Failure): string {
  if (name === "CredentialsProviderError") {
    return "no AWS credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
  }
  if (name === "NotFoundException") return "there is no such index; check its name and the region";
  if (status === 401 || status === 403) {
    return "access is denied; the credentials need s3vectors:GetIndex, s3vectors:ListVectors and s3vectors:GetVectors";
  }
  if (verdict === "rejected") return "the request was refused";
  return status === undefined ? "it does not answer; check the endpoint and the network" : "it stays busy or failing";
}
