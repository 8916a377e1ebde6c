// The replies that are not JSON. Each head waits for the first piece, so that an early failure is an ordinary error.
import type { OutgoingHttpHeaders } from "node:http";
import type { FastifyReply } from "fastify";
import { stringifyJson } from "../../base/json.js";
import { MEDIA_TYPES } from "../../contract/media-types.js";
import type { TablePins } from "../../query/cursor.js";
import { noticeFailure, type OnNotice } from "../error-replies.js";
import { factsOf } from "../request-facts.js";
import { requestIdOf } from "../request-id.js";
import { ResponseStream, roomForDownload } from "../streaming.js";
import { errorReplyOf } from "./errors.js";

/** Well below the minute of silence after which proxies commonly hang up. */
export const HEARTBEAT_MS = 15_000;

const EVENT_HEADERS = {
  "content-type": `${MEDIA_TYPES.events}; charset=utf-8`,
  // A proxy that compresses or buffers would hold the events back. The second header is nginx's.
  "cache-control": "no-store, no-transform",
  "x-accel-buffering": "no",
};

/** A header holds only ASCII, so the JSON in it escapes all else. */
export function arrowHeaders(tables: TablePins | undefined): OutgoingHttpHeaders {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = tables && JSON.stringify(tables).replace(/[^ -~]/g, escape);
  return { "content-type": MEDIA_TYPES.arrow, ...(json && { "serac-tables": json }) };
}

/** A later failure breaks the connection, so that nobody takes a part for the whole. */
export async function sendBytes(
  reply: FastifyReply,
  headers: OutgoingHttpHeaders,
  body: AsyncIterable<Uint8Array>,
  onNotice: OnNotice,
): Promise<void> {
  const stream = new ResponseStream(reply.raw);
  const begin = (): void => void (reply.sent || reply.hijack().raw.writeHead(200, headers));
  try {
    const { method, raw } = reply.request;
    const length = headers["content-length"];
    if (method !== "HEAD") await roomForDownload(raw, length === undefined ? undefined : Number(length));
    for await (const piece of method === "HEAD" ? [] : body) {
      begin();
      await stream.write(piece);
    }
    begin();
    stream.end();
  } catch (error) {
    if (!reply.sent) throw error;
    if (!stream.isAbandoned) noticeFailure(reply.request, error, onNotice);
    stream.break();
  }
}

/** Server-sent events. A later failure is the last of them. */
export async function sendEvents(
  reply: FastifyReply,
  events: AsyncIterable<{ readonly type: string }>,
  onNotice: OnNotice,
): Promise<void> {
  const { raw } = reply;
  const stream = new ResponseStream(raw);
  let heartbeat: NodeJS.Timeout | undefined;
  try {
    for await (const event of events) {
      if (!reply.sent) reply.hijack().raw.writeHead(200, EVENT_HEADERS);
      // While the client lags, a comment could fall within an event.
      heartbeat ??= setInterval(() => raw.writableNeedDrain || raw.write(": waiting\n\n"), HEARTBEAT_MS);
      await stream.writeWhole(Buffer.from(frameOf(event.type, event)));
    }
    stream.end();
  } catch (thrown) {
    if (!reply.sent) throw thrown;
    if (stream.isAbandoned) return;
    const { status, error } = errorReplyOf(thrown, requestIdOf(reply.request.raw));
    factsOf(reply.request.raw).error = thrown;
    if (status === 500) noticeFailure(reply.request, thrown, onNotice);
    raw.end(frameOf("error", { error }));
  } finally {
    clearInterval(heartbeat);
  }
}

/** JSON escapes every line break, so no text can end its event or begin another. */
function frameOf(type: string, data: object): string {
  return `event: ${type}\ndata: ${stringifyJson(data)}\n\n`;
}
