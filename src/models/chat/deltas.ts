// The reply of an endpoint that follows OpenAI's chat completions API, as deltas or as a failure.
import { createParser } from "eventsource-parser";
import { z } from "zod";
import { MIB } from "../../base/bytes.js";
import { jsonIn } from "../endpoint/answer.js";
import { EndpointFailure } from "../endpoint/failure.js";
import type { ChatDelta } from "./chat-model.js";

const MAX_EVENT_LENGTH = 4 * MIB;
const LAST_EVENT = "[DONE]";
/** vLLM gives the second when it drops a request, as when it is paused. */
const FAILED_ENDS = ["error", "abort"];

/** Mistral's reasoning models send a list of parts, of which only some are the answer. */
const PARTS = z.array(z.object({ type: z.string(), text: z.string().optional() }));
const MESSAGE = z.object({ content: z.union([z.string(), PARTS]).nullish(), refusal: z.string().nullish() }).nullish();
const CHUNK = z.object({
  error: z.unknown().optional(),
  model: z.string().nullish(),
  choices: z.array(z.object({ delta: MESSAGE, message: MESSAGE, finish_reason: z.string().nullish() })).nullish(),
  usage: z.object({ prompt_tokens: z.number(), completion_tokens: z.number() }).optional().catch(undefined),
});

/** Gives a delta for every event, even an empty one: that a model is thinking shows that it is alive. */
export async function* streamedDeltas(body: AsyncIterable<Uint8Array>): AsyncGenerator<ChatDelta> {
  const events: string[] = [];
  let isOversized = false;
  const parser = createParser({
    maxBufferSize: MAX_EVENT_LENGTH,
    onEvent: ({ data }) => void events.push(data.trim()),
    onError({ type, field }) {
      isOversized ||= type === "max-buffer-size-exceeded";
      // Older builds of llama.cpp report a failure in a field of their own, and may then send the last event.
      if (field === "error") events.push('{"error":true}');
    },
  });
  const decoder = new TextDecoder();
  let isFinished = false;
  for await (const bytes of body) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    if (isOversized) throw notChat(`an event of more than ${MAX_EVENT_LENGTH} characters`);
    for (const data of events.splice(0)) {
      if (data === LAST_EVENT) return;
      if (data === "") continue;
      const delta = deltaIn(data);
      isFinished ||= delta.finishReason !== undefined;
      yield delta;
    }
  }
  if (!isFinished) throw new EndpointFailure("transient", "ended in the middle of its answer; ask again");
}

/** From an endpoint that cannot stream. */
export function wholeDelta(body: string): ChatDelta {
  const delta = deltaIn(body);
  if (delta.text === undefined) throw notChat("JSON that has no message");
  return delta;
}

function deltaIn(data: string): ChatDelta {
  const chunk = CHUNK.safeParse(jsonIn(data)).data;
  if (!chunk) throw notChat(data.trimStart().startsWith("<") ? "a web page" : "something that is no chat completion");
  const { error, model, choices, usage } = chunk;
  const choice = choices?.[0];
  if (error || FAILED_ENDS.includes(choice?.finish_reason ?? ""))
    throw new EndpointFailure("transient", "reported an error in the middle of its answer; see its log, or ask again");
  const { content, refusal } = choice?.delta ?? choice?.message ?? {};
  const parts = Array.isArray(content) ? content.map(({ type, text }) => (type === "text" ? text : "")) : [content];
  return {
    text: [...parts, refusal].join("") || (content === "" ? "" : undefined),
    model: model || undefined,
    finishReason: choice?.finish_reason || undefined,
    usage: usage && { promptTokens: usage.prompt_tokens, answerTokens: usage.completion_tokens },
  };
}

function notChat(what: string): EndpointFailure {
  return new EndpointFailure("lasting", `answered with ${what}; check that its URL leads to an OpenAI-compatible API`);
}
