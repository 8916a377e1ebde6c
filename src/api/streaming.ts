// Bodies of any length, in and out. They have no deadline, only a limit on how long the client may do nothing.
import type { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { type Duplex, Readable } from "node:stream";
import { TLSSocket } from "node:tls";
import { KIB, MIB } from "../base/bytes.js";
import { SeracError } from "../base/errors.js";
import type { Metered } from "../ingest/columnar/arrow-input.js";
import { UNCOUNTED_BYTES } from "./admission/limits.js";
import { ticketOf } from "./admission/ticket.js";

export const STALL_TIMEOUT_MS = 120_000;
/** Small enough for a slow client to be seen making progress. */
const WRITE_BYTES = 256 * KIB;
const READ_AHEAD_BYTES = 6 * MIB;

const streamedBodies = new WeakMap<Duplex, IncomingMessage>();

/** Whether the request that is arriving on this socket is exempt from the server's request timeout. */
export function isStreamingBody(socket: Duplex): boolean {
  return streamedBodies.get(socket)?.complete === false;
}

/** False if none of the events came in time. */
function waitFor(emitter: EventEmitter, events: readonly string[]): Promise<boolean> {
  return new Promise((resolve) => {
    const settle = (hasCome: boolean): void => {
      clearTimeout(timer);
      for (const event of events) emitter.off(event, onEvent);
      resolve(hasCome);
    };
    const onEvent = (): void => settle(true);
    const timer = setTimeout(settle, STALL_TIMEOUT_MS, false);
    for (const event of events) emitter.on(event, onEvent);
  });
}

/** Unlike the request's own iterator, it leaves the connection open if the reader stops early. */
async function* chunksOf(request: IncomingMessage): AsyncGenerator<Buffer> {
  while (!request.readableEnded) {
    const chunk: Buffer | null = request.read();
    if (chunk) yield chunk;
    else if (request.destroyed) throw new SeracError("invalid", "the connection ended within the request body");
    else if (!(await waitFor(request, ["readable", "end", "close"]))) {
      throw new SeracError("invalid", `nothing of the request body came for ${STALL_TIMEOUT_MS / 1000} seconds`);
    }
  }
}

/** Reads from the socket only as fast as the chunks are taken. */
export function streamBody(request: IncomingMessage): AsyncIterable<Buffer> & Metered {
  streamedBodies.set(request.socket, request);
  return Object.assign(chunksOf(request), { makeRoom: (bytes: number) => ticketOf(request)?.grow(bytes) });
}

/**
 * An answer to a request that is still arriving. It goes out at once, for the clients that watch for one, but ends only
 * when the rest of the request has been thrown away: the others would see a broken pipe instead of the answer.
 */
export function earlyAnswer(request: IncomingMessage, answer: string): Readable {
  async function* answerThenDiscard(): AsyncGenerator<string> {
    yield answer;
    await discardBody(request);
  }
  return Readable.from(answerThenDiscard());
}

/** Throws away what is left of a request, or hangs up if that does not come. */
export async function discardBody(request: IncomingMessage): Promise<void> {
  try {
    for (const chunks = chunksOf(request); !(await chunks.next()).done;);
  } catch {
    request.socket.destroy();
  }
}

/** Waits for the memory that a download reads ahead in. One of unknown length is an export, which holds its rows too. */
export function roomForDownload(request: IncomingMessage, bytes?: number): Promise<void> | undefined {
  const held = bytes === undefined ? 4 * READ_AHEAD_BYTES : Math.min(bytes, READ_AHEAD_BYTES);
  return held > UNCOUNTED_BYTES ? ticketOf(request)?.reserve(held) : undefined;
}

/** Writes a response no faster than the client reads it. */
export class ResponseStream {
  /**
   * A client that saves the bytes and parses them later may not notice a broken connection, and Arrow's readers take a
   * stream that stops between two messages for whole. So each piece's last byte waits for the next piece.
   */
  private heldBack: Uint8Array = new Uint8Array();

  constructor(private readonly response: ServerResponse) {}

  /** The client has left, or was cut off for reading nothing. */
  get isAbandoned(): boolean {
    return this.response.destroyed;
  }

  write(piece: Uint8Array): Promise<void> {
    this.response.write(this.heldBack);
    this.heldBack = piece.subarray(-1);
    return this.writeWhole(piece.subarray(0, -1));
  }

  /** Holds nothing back, for a stream whose pieces are wanted at once. Do not mix it with `write`. */
  async writeWhole(piece: Uint8Array): Promise<void> {
    const { response } = this;
    for (let at = 0; at < piece.length; at += WRITE_BYTES) {
      const hasRoom = response.write(piece.subarray(at, at + WRITE_BYTES));
      if (!hasRoom && !this.isAbandoned && !(await waitFor(response, ["drain", "close"]))) this.break();
      if (this.isAbandoned) throw new SeracError("unavailable", "the client stopped reading the response");
    }
  }

  end(): void {
    this.response.end(this.heldBack);
  }

  /** By a reset, since to an HTTP/1.0 client or proxy an orderly close is the end of the body. */
  break(): void {
    const { socket } = this.response;
    // TLS has no reset, but an end without its closing message is a break too.
    if (!this.isAbandoned && !(socket instanceof TLSSocket)) socket?.resetAndDestroy();
    this.response.destroy();
  }
}
