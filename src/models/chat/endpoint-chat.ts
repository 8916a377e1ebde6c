import { MIB } from "../../base/bytes.js";
import type { Clock } from "../../base/clock.js";
import { SeracError } from "../../base/errors.js";
import { systemCodeOf } from "../../base/system-code.js";
import { type Advice, type Answer, failureIn } from "../endpoint/answer.js";
import { EndpointFailure } from "../endpoint/failure.js";
import { bodyOf, postJson } from "../endpoint/request.js";
import type { ChatDelta, ChatModel, ChatRequest } from "./chat-model.js";
import { streamedDeltas, wholeDelta } from "./deltas.js";
import type { ChatEndpoint } from "./settings.js";

const MAX_CALLS = 256;
const MAX_TRIES = 3;
/** Someone is waiting, so a longer pause than the second of these is a failure. */
const PAUSE_MS = 250;
const MAX_PAUSE_MS = 2000;
const MAX_REPLY_MS = 30 * 60_000;
const MAX_BODY_BYTES = 4 * MIB;
const CONTEXT_IS_FULL = /context[_ ](?:length|size|window)|prompt is too long/i;

const ADVICE: Advice = {
  redirect: "give the final address as the chat URL",
  key: "check the chat API key",
  other: "check the chat URL, which often ends in /v1, and the chat model's name",
};

/** A chat model behind an OpenAI-compatible endpoint. */
export class EndpointChat implements ChatModel {
  /** Private at run time too, so that logging it does not show the key. */
  readonly #endpoint: ChatEndpoint;
  /** Servers differ in these two, and say so only by refusing. */
  private readonly refusedFields = new Set<"max_tokens" | "stream_options">();
  private readonly calls = new Set<AbortController>();

  constructor(
    endpoint: ChatEndpoint,
    private readonly clock: Clock,
    private readonly closing: AbortSignal,
  ) {
    this.#endpoint = endpoint;
    closing.addEventListener("abort", () => this.calls.forEach((call) => call.abort(closing.reason)));
  }

  async *reply(request: ChatRequest, signal?: AbortSignal): AsyncGenerator<ChatDelta> {
    signal?.throwIfAborted();
    this.closing.throwIfAborted();
    if (this.calls.size >= MAX_CALLS)
      throw new SeracError("unavailable", `${MAX_CALLS} answers are already being written; try again soon`);
    const { timeoutMs } = this.#endpoint;
    const call = new AbortController();
    const giveUp = (ms: number, why: string): (() => void) =>
      this.clock.schedule(ms, () => call.abort(new EndpointFailure("transient", why)));
    const onAbort = (): void => call.abort(signal!.reason);
    signal?.addEventListener("abort", onAbort);
    this.calls.add(call);
    const stopLimiting = giveUp(MAX_REPLY_MS, `was still answering after ${MAX_REPLY_MS / 60_000} minutes`);
    let stopWaiting = giveUp(timeoutMs, `did not answer within ${timeoutMs / 1000} s`);
    try {
      for await (const delta of this.deltas(request, call.signal)) {
        // The time that the caller takes over a delta is not the endpoint's.
        stopWaiting();
        yield delta;
        call.signal.throwIfAborted();
        stopWaiting = giveUp(timeoutMs, `fell silent for ${timeoutMs / 1000} s in the middle of its answer`);
      }
    } catch (thrown) {
      const error: unknown = call.signal.aborted ? call.signal.reason : thrown;
      if (!(error instanceof EndpointFailure)) throw error;
      throw new SeracError(error.kind === "refused" ? "invalid" : "unavailable", `the chat endpoint ${error.message}`);
    } finally {
      stopWaiting();
      stopLimiting();
      signal?.removeEventListener("abort", onAbort);
      this.calls.delete(call);
      call.abort();
    }
  }

  private async *deltas(request: ChatRequest, signal: AbortSignal): AsyncGenerator<ChatDelta> {
    const response = await this.accepted(request, signal);
    try {
      const isStream = /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
      if (isStream && response.body) yield* streamedDeltas(response.body);
      else yield wholeDelta(await bodyOf(response, MAX_BODY_BYTES, tooLong));
    } catch (error) {
      if (error instanceof EndpointFailure) throw error;
      throw new EndpointFailure("transient", `broke off in the middle of its answer (${systemCodeOf(error)})`);
    }
  }

  /** Nothing has been shown yet, so a failure that may pass is tried again. */
  private async accepted(request: ChatRequest, signal: AbortSignal): Promise<Response> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.post(request, signal);
      } catch (error) {
        const failure =
          error instanceof EndpointFailure
            ? error
            : new EndpointFailure("transient", `cannot be reached (${systemCodeOf(error)})`);
        const pauseMs = Math.max(failure.retryAfterMs, PAUSE_MS * tries);
        if (signal.aborted || failure.kind !== "transient" || tries === MAX_TRIES || pauseMs > MAX_PAUSE_MS)
          throw failure;
        await this.clock.sleep(pauseMs);
      }
    }
  }

  private async post(request: ChatRequest, signal: AbortSignal): Promise<Response> {
    const fields = this.fieldsOf(request);
    const response = await postJson(this.#endpoint, fields, { accept: "text/event-stream, application/json", signal });
    if (response.ok) return response;
    const { status, headers } = response;
    const answer: Answer = { status, headers, body: await bodyOf(response, MAX_BODY_BYTES, tooLong) };
    const failure = failureIn(answer, this.clock.now(), ADVICE);
    if (failure.kind !== "refused") throw failure;
    if (CONTEXT_IS_FULL.test(answer.body)) {
      const advice =
        'the prompt does not fit its context, so lower "maxTokens" or "maxAnswerTokens", or send less history';
      throw new EndpointFailure("refused", `${failure.message}; ${advice}`);
    }
    const refused = this.fieldRefusedIn(answer.body);
    if (!refused || fields[refused] === undefined)
      throw new EndpointFailure("refused", `${failure.message}; check the chat model's name, and what it accepts`);
    this.refusedFields.add(refused);
    return this.post(request, signal);
  }

  /** A complaint about the value of `max_tokens` is no refusal of the field. */
  private fieldRefusedIn(body: string): "max_tokens" | "stream_options" | undefined {
    if (/max_tokens\W+is not supported/.test(body)) return "max_tokens";
    return body.includes("stream_options") ? "stream_options" : undefined;
  }

  private fieldsOf({ messages, maxTokens, temperature }: ChatRequest): Record<string, unknown> {
    const { refusedFields } = this;
    return {
      model: this.#endpoint.model,
      messages,
      temperature,
      stream: true,
      stream_options: refusedFields.has("stream_options") ? undefined : { include_usage: true },
      [refusedFields.has("max_tokens") ? "max_completion_tokens" : "max_tokens"]: maxTokens,
    };
  }
}

function tooLong(what: string): EndpointFailure {
  return new EndpointFailure("lasting", `answered with ${what}`);
}
