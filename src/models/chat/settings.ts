import { refuse } from "../../base/errors.js";
import { bearerHeaders, routeBelow } from "../endpoint/address.js";

/** The operator's choice of a chat model. No request can change it. */
export interface ChatSettings {
  /** The base URL of an OpenAI-compatible API, such as `http://127.0.0.1:8080/v1`. */
  readonly url: string;
  /** A server that has one model, as llama.cpp's, needs no name. */
  readonly model?: string;
  readonly apiKey?: string;
  /** The longest silence, before the first word or after any; a minute by default. */
  readonly timeoutMs?: number;
}

export interface ChatEndpoint {
  readonly url: URL;
  /** They hold the key. */
  readonly headers: Readonly<Record<string, string>>;
  readonly model: string | undefined;
  readonly timeoutMs: number;
}

const DEFAULT_TIMEOUT_MS = 60_000;
/** Node's `fetch` gives up by itself after five minutes. */
export const MAX_CHAT_TIMEOUT_MS = 300_000;

export function chatEndpointOf({ url, model, apiKey, timeoutMs = DEFAULT_TIMEOUT_MS }: ChatSettings): ChatEndpoint {
  if (!(timeoutMs > 0 && timeoutMs <= MAX_CHAT_TIMEOUT_MS))
    refuse(`the chat timeout must be above 0 and at most ${MAX_CHAT_TIMEOUT_MS} ms, not ${timeoutMs}`);
  const key = apiKey?.trim();
  return {
    url: routeBelow(url, "/chat/completions", { url: "the chat URL", key: "the chat API key" }),
    headers: key ? bearerHeaders(key, "the chat API key") : {},
    model: model || undefined,
    timeoutMs,
  };
}
