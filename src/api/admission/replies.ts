import { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import { KIB } from "../../base/bytes.js";
import { RETRY_AFTER_SECONDS } from "../aws-errors.js";
import { earlyAnswer, STALL_TIMEOUT_MS } from "../streaming.js";
import { declaredBytesOf } from "./kinds.js";
import { UNCOUNTED_BYTES } from "./limits.js";
import type { Ticket } from "./ticket.js";

const PIECE_BYTES = 256 * KIB;

/** Most refusals come before the body has. The client must still get to read them, and keep its connection. */
export function asRefusal(reply: FastifyReply, payload: string): string | Readable {
  const { raw, statusCode } = reply;
  const request = reply.request.raw;
  if (statusCode === 429 || statusCode === 503) reply.header("retry-after", RETRY_AFTER_SECONDS);
  // Fastify hangs up after a body that it could not use, and an overloaded server would then have to accept anew.
  if (reply.getHeader("connection") === "close" && raw.shouldKeepAlive) reply.header("connection", "keep-alive");
  if (request.complete || (declaredBytesOf(request) ?? Infinity) <= UNCOUNTED_BYTES) return payload;
  reply.header("content-length", Buffer.byteLength(payload));
  return earlyAnswer(request, payload);
}

/**
 * Counts a large reply until its client has read it, and writes it in pieces, so that a reader that has stopped is
 * noticed. `isRepeatable` allows a refusal in its place, which says that nothing was changed.
 */
export function asCounted(reply: FastifyReply, payload: string, ticket: Ticket, isRepeatable: boolean): Readable {
  const length = Buffer.byteLength(payload);
  try {
    ticket.holdReply(length);
  } catch (error) {
    if (isRepeatable) throw error;
  }
  const bytes = Buffer.from(payload);
  const { raw } = reply;
  let sent = 0;
  const cutOff = (): void => void raw.destroy();
  const stalled = setTimeout(cutOff, STALL_TIMEOUT_MS).unref();
  const stopWatching = ticket.watchPace(() => sent, cutOff);
  reply.header("content-length", length);
  return new Readable({
    read() {
      stalled.refresh();
      this.push(sent < length ? bytes.subarray(sent, (sent += PIECE_BYTES)) : null);
    },
    destroy(error, done) {
      clearTimeout(stalled);
      stopWatching();
      done(error);
    },
  });
}
