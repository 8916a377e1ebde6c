import { quote, refuse } from "../base/errors.js";
import { bearerHeader } from "./api-key.js";
import { type Fetch, fetchTransport } from "./fetch-transport.js";
import { HttpBackend } from "./http-backend.js";
import { seracOn } from "./methods.js";
import type { Serac } from "./serac.js";

type HeaderValues = Readonly<Record<string, string>>;

export interface ConnectOptions {
  /** A key or a token. A function is called before each attempt, and so can renew one. */
  readonly apiKey?: string | (() => string | Promise<string>);
  /** Sent with every request. A function is called before each attempt. */
  readonly headers?: HeaderValues | (() => HeaderValues | Promise<HeaderValues>);
  /** In place of the global one. */
  readonly fetch?: Fetch;
  /** How many more attempts a call may make after its first; 3 by default. */
  readonly retries?: number;
  /** For a whole call, retries included; for a stream or a download, until it begins. By default there is no limit. */
  readonly timeoutMs?: number;
}

const OPTIONS: readonly string[] = [
  "apiKey",
  "headers",
  "fetch",
  "retries",
  "timeoutMs",
] satisfies (keyof ConnectOptions)[];
const DEFAULT_RETRIES = 3;
/** A timer that is set for longer fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const ADVICE = {
  unreachable: 'start "serac serve", or check the URL',
  notSerac: 'check that the URL is what "serac serve" printed, without "/v1"',
};

/** The server at `url`, which may have a path. Nothing is sent before the first call. */
export function connect(url: string | URL, options: ConnectOptions = {}): Serac {
  const { fetch, retries = DEFAULT_RETRIES, timeoutMs } = options;
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown !== undefined) refuse(`there is no option ${quote(unknown)}; the options are ${OPTIONS.join(", ")}`);
  if (!Number.isInteger(retries) || retries < 0) refuse(`"retries" must be a whole number from 0, not ${retries}`);
  if (timeoutMs !== undefined && !(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) {
    refuse(`"timeoutMs" must be above 0 and at most ${MAX_TIMEOUT_MS}, not ${timeoutMs}`);
  }
  const backend = new HttpBackend({
    url: parseServerUrl(String(url)),
    transport: fetchTransport(fetch),
    headers: headersOf(options),
    retries,
    timeoutMs,
    advice: ADVICE,
  });
  return seracOn(backend);
}

function headersOf({ apiKey, headers = {} }: ConnectOptions): () => Promise<Record<string, string>> {
  return async () => ({
    ...checkedHeaders(typeof headers === "function" ? await headers() : headers),
    ...(apiKey !== undefined && bearerHeader(typeof apiKey === "function" ? await apiKey() : apiKey, '"apiKey"')),
  });
}

function parseServerUrl(text: string): URL {
  const url = urlIn(text);
  if (url?.username || url?.password) refuse('the URL must hold no credentials; give them in "apiKey" or "headers"');
  if (url && /^https?:$/.test(url.protocol) && !url.search && !url.hash) return url;
  return refuse(`${quote(text)} is not a server's URL, such as "http://127.0.0.1:7420", with no parameters`);
}

/** In a page, a path is one of the page's own origin. */
function urlIn(text: string): URL | undefined {
  try {
    return new URL(text, text.startsWith("/") ? globalThis.location?.href : undefined);
  } catch {
    return undefined;
  }
}

/** fetch would refuse a bad header as it does a lost connection, and quote its value, which may be a secret. */
function checkedHeaders(given: HeaderValues): Record<string, string> {
  const checked: Record<string, string> = {};
  try {
    new Headers(given).forEach((value, name) => (checked[name] = value));
  } catch {
    refuse(`"headers" holds a name or a value that HTTP does not allow`);
  }
  // Many set it to JSON out of habit, and the server would take that for the type of every upload.
  delete checked["content-type"];
  return checked;
}
