import { setMaxListeners } from "node:events";
import pLimit, { type LimitFunction } from "p-limit";
import { quote, SeracError } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import type { Runtime } from "../../base/runtime.js";
import { MAX_PENDING_CALLS, shuttingDown, tooManyCalls } from "../admission.js";
import type { Embedder, EmbedderTraits, Embeddings, Purpose } from "../embedder.js";
import { textBudget } from "../text-budget.js";
import type { TokenizerSource } from "../token-counter.js";
import type { ModelTokenizer } from "../tokenizer.js";
import { EndpointFailure } from "./failure.js";
import { fitText } from "./fit-text.js";
import { type Endpoint, type RequestOptions, requestVectors } from "./request.js";

export interface EndpointSpec extends EmbedderTraits, Endpoint {
  /** Special tokens and prefix included. */
  readonly windowTokens: number;
  /** Without one, a byte counts as a token. */
  readonly tokenizer: ModelTokenizer | undefined;
  readonly tokenizerSource: TokenizerSource;
  readonly batchTexts: number;
  readonly batchTokens: number;
  readonly parallelCalls: number;
}

/** Someone is waiting for a query. */
const PATIENCE_MS: Record<Purpose, number> = { query: 5_000, passage: 120_000 };
const PARALLEL_QUERIES = 16;
/** A text that every working endpoint accepts. */
const PROBE = "hello";

/** Requests of one purpose, which never wait for those of the other. */
interface Lane {
  readonly limit: LimitFunction;
  readonly calls: Set<AbortController>;
}

/** A model behind an OpenAI-compatible embeddings endpoint. */
export class EndpointEmbedder implements Embedder {
  readonly model: string;
  readonly dimension: number;
  readonly fingerprint: string;
  readonly maxTextTokens: number;
  readonly countsBytes: boolean;
  readonly batchTexts: number;
  readonly parallelCalls: number;
  /** Private at run time too, so that logging an embedder does not show the key. */
  readonly #spec: EndpointSpec;
  private readonly lanes: Record<Purpose, Lane>;
  private closed = false;

  constructor(
    spec: EndpointSpec,
    private readonly runtime: Runtime,
  ) {
    this.#spec = spec;
    this.model = spec.name;
    this.dimension = spec.dimension;
    this.fingerprint = spec.fingerprint;
    this.maxTextTokens = spec.maxTextTokens;
    this.countsBytes = spec.tokenizerSource.kind === "bytes";
    this.batchTexts = spec.batchTexts;
    this.parallelCalls = spec.parallelCalls;
    this.lanes = {
      query: { limit: pLimit(PARALLEL_QUERIES), calls: new Set() },
      passage: { limit: pLimit(spec.parallelCalls), calls: new Set() },
    };
  }

  async tokenizer(): Promise<TokenizerSource> {
    return this.#spec.tokenizerSource;
  }

  async embed(texts: readonly string[], purpose: Purpose): Promise<Embeddings> {
    if (this.closed) throw shuttingDown();
    const { limit, calls } = this.lanes[purpose];
    if (calls.size >= MAX_PENDING_CALLS) throw tooManyCalls(purpose, this.model);
    const call = new AbortController();
    // Each request in flight listens, and the lane bounds those.
    setMaxListeners(limit.concurrency, call.signal);
    calls.add(call);
    try {
      const { batches, truncated } = await batchesOf([...texts], this.#spec.prefixes[purpose], this.#spec);
      const options = { runtime: this.runtime, signal: call.signal, patienceMs: PATIENCE_MS[purpose] };
      const vectors = await limit.map(batches, (batch) =>
        this.send(batch, options).catch((error: unknown) => {
          // The call has failed, so its other batches are not worth paying for.
          call.abort(error instanceof EndpointFailure ? this.errorOf(error) : error);
          throw call.signal.reason;
        }),
      );
      return { vectors: vectors.flat(), truncated };
    } finally {
      calls.delete(call);
    }
  }

  /** Fails the calls in flight, and refuses new ones. */
  async close(): Promise<void> {
    this.closed = true;
    for (const { calls } of Object.values(this.lanes)) for (const call of calls) call.abort(shuttingDown());
  }

  /**
   * One status stands for a bad text, too many texts, and a wrong setting. A harmless text tells the last from the
   * others, and halving tells those apart.
   */
  private async send(batch: readonly string[], options: RequestOptions, probed = false): Promise<Float32Array[]> {
    try {
      return await requestVectors(this.#spec, batch, options);
    } catch (failure) {
      if (!isRefusal(failure)) throw failure;
      if (!probed) await this.probe(options);
      if (batch.length === 1) throw failure;
      const half = Math.ceil(batch.length / 2);
      const first = await this.send(batch.slice(0, half), options, true);
      return first.concat(await this.send(batch.slice(half), options, true));
    }
  }

  private async probe(options: RequestOptions): Promise<void> {
    try {
      await requestVectors(this.#spec, [PROBE], options);
    } catch (failure) {
      if (!isRefusal(failure)) throw failure;
      const advice = `check "model", "sendDimensions" and "encodingFormat"`;
      throw new EndpointFailure("lasting", `${failure.message}, even for a text of one word; ${advice}`);
    }
  }

  private errorOf({ kind, message }: EndpointFailure): SeracError {
    // The URL is the operator's business, and callers see this message.
    const subject = `the endpoint of model ${quote(this.model)}`;
    if (kind !== "refused") return new SeracError("unavailable", `${subject} ${message}`);
    return new SeracError(
      "invalid",
      `${subject} accepts other texts, but for one of these it ${message}; if the text is too long for it, lower "maxTokens"`,
    );
  }
}

function isRefusal(failure: unknown): failure is EndpointFailure {
  return failure instanceof EndpointFailure && failure.kind === "refused";
}

/** The texts as they are sent, in order, in batches within both of the endpoint's limits. */
async function batchesOf(
  texts: readonly string[],
  prefix: string,
  spec: EndpointSpec,
): Promise<{ batches: string[][]; truncated: number }> {
  const { windowTokens, tokenizer, batchTexts, batchTokens } = spec;
  const budget = textBudget(windowTokens, prefix, tokenizer);
  const count = (text: string): number => tokenizer?.count(text) ?? Buffer.byteLength(text);
  const pacer = new Pacer();
  const batches: string[][] = [];
  let [truncated, room] = [0, 0];
  for (const text of texts) {
    const fitted = fitText(text, budget, count);
    if (fitted.truncated) truncated++;
    const tokens = fitted.tokens + windowTokens - budget;
    if (tokens > room || batches.at(-1)?.length === batchTexts || batches.length === 0) {
      batches.push([]);
      room = batchTokens;
    }
    room -= tokens;
    // The API refuses an empty text, and strict parsers refuse half a surrogate pair.
    batches.at(-1)!.push((prefix + fitted.text).toWellFormed() || " ");
    if (pacer.spend(tokenizer ? text.length : 1)) await pacer.rest();
  }
  return { batches, truncated };
}
