// What a server's reply means, be it Serac's, a proxy's or a stranger's.
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { type ErrorCode, SeracError } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../base/json.js";
import { type Endpoint, ENDPOINTS, type OperationName } from "../contract/endpoints.js";
import { MEDIA_TYPES } from "../contract/media-types.js";
import type { Content } from "./backend.js";
import { textOf } from "./byte-streams.js";
import { Setback, verdictOf } from "./retries.js";
import { hallmarkOf } from "./traits.js";
import type { HttpReply } from "./transport.js";

/** The last is the HTTP layer's own. It gets the code that tells a caller what to do. */
const CODES: Readonly<Record<ErrorCode | "internal", ErrorCode>> = {
  invalid: "invalid",
  not_found: "not_found",
  conflict: "conflict",
  unavailable: "unavailable",
  unknown_outcome: "unknown_outcome",
  corrupt: "corrupt",
  unsupported: "unsupported",
  forbidden: "forbidden",
  internal: "unknown_outcome",
};

export interface Asked {
  readonly name: OperationName;
  /** The URL, without its parameters. */
  readonly route: string;
  /** What to do about a reply that is not Serac's. */
  readonly advice: string;
}

/** Whether the reply is the stream that the operation gives, and not some other page. */
export function isStream(name: OperationName, reply: HttpReply): boolean {
  const { gives }: Endpoint = ENDPOINTS[name];
  if (!gives || reply.status !== 200) return false;
  // An object may be of any type.
  if (gives === "bytes") return reply.header("content-disposition") !== undefined;
  return reply.header("content-type")?.startsWith(MEDIA_TYPES[gives]) ?? false;
}

/** Its events, or its `Content`. */
export function streamOf(asked: Asked, { header, body }: HttpReply): AsyncIterable<JsonObject> | Content {
  const { gives }: Endpoint = ENDPOINTS[asked.name];
  if (gives === "events") return eventsOf(asked, body);
  // A proxy that compresses an object changes its length.
  const length = header("content-encoding") === undefined ? header("content-length") : undefined;
  const facts =
    gives === "arrow"
      ? { tables: objectIn(header("serac-tables") ?? "") }
      : {
          contentType: header("content-type"),
          contentEncoding: header("serac-content-encoding"),
          size: length && Number(length),
        };
  return { ...Object.fromEntries(Object.entries(facts).filter(([, fact]) => fact !== undefined)), body };
}

/** The JSON of a success. A `Setback` is a failure that may pass. */
export async function valueOf(asked: Asked, reply: HttpReply): Promise<JsonObject | undefined> {
  const { gives, status }: Endpoint = ENDPOINTS[asked.name];
  const value = objectIn(await textOf(reply.body));
  const hallmark = hallmarkOf(asked.name);
  const isOwn = hallmark === undefined || (value !== undefined && Object.hasOwn(value, hallmark));
  if (reply.status === (status ?? 200) && !gives && isOwn) return value;
  throw failureOf(asked, reply, value?.error);
}

function failureOf({ route, advice }: Asked, reply: HttpReply, told: Json | undefined): Error {
  const { status: httpStatus } = reply;
  const retryAfter = reply.header("retry-after");
  const own = ownErrorOf(told, httpStatus);
  if (own) {
    const isBug = isJsonObject(told) && told.code === "internal";
    const mayPass = own.code === "unavailable" || (own.code === "unknown_outcome" && !isBug);
    return mayPass ? new Setback(own, retryAfter) : own;
  }
  const failure = (code: ErrorCode, problem: string): SeracError =>
    new SeracError(code, `${route} answered with ${problem}`, { httpStatus });
  const status = `status ${httpStatus}`;
  // Some proxies also say 503 of a request that they passed on and lost. One that names a time has turned it away.
  if (httpStatus === 429 || httpStatus === 408 || (httpStatus === 503 && retryAfter !== undefined)) {
    return new Setback(failure("unavailable", `${status}; try again later`), retryAfter);
  }
  if (httpStatus >= 502 && httpStatus <= 504) {
    return new Setback(failure("unknown_outcome", `${status}, as a proxy does that cannot get an answer`), retryAfter);
  }
  // A browser shows a redirect as status 0.
  if (httpStatus === 0 || (httpStatus >= 300 && httpStatus < 400)) {
    return failure("unavailable", `a redirect, which is not followed; ${advice}`);
  }
  if (httpStatus === 401 || httpStatus === 403) return failure("forbidden", `${status}; check the credentials`);
  if (httpStatus === 413) return failure("invalid", `${status}; send less at once`);
  return failure(httpStatus >= 500 ? "unknown_outcome" : "unavailable", `${status}, and not as Serac does; ${advice}`);
}

function ownErrorOf(told: Json | undefined, httpStatus?: number): SeracError | undefined {
  const { code, message } = isJsonObject(told) ? told : {};
  const known = Object.entries(CODES).find(([name]) => name === code);
  return known && typeof message === "string" ? new SeracError(known[1], message, { httpStatus }) : undefined;
}

async function* eventsOf({ route, advice }: Asked, body: AsyncIterable<Uint8Array>): AsyncGenerator<JsonObject> {
  const decoder = new TextDecoder();
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  const foreign = (): SeracError =>
    new SeracError("unavailable", `${route} sent an event that is not Serac's; ${advice}`);
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    for (const { event: type, data } of messages.splice(0)) {
      // A later release may send more kinds.
      if (type !== "passages" && type !== "text" && type !== "done" && type !== "error") continue;
      const event = objectIn(data);
      if (type === "error") throw verdictOf(ownErrorOf(event?.error) ?? foreign(), "read");
      if (event?.type !== type) throw foreign();
      yield event;
      if (type === "done") return;
    }
  }
  throw new SeracError("unavailable", `the stream from ${route} ended before the answer was done`);
}

function objectIn(text: string): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
