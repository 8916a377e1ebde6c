import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { reportDamage } from "../../base/incidents.js";
import { BROKEN_REQUEST } from "../error-replies.js";
import { factsOf } from "../request-facts.js";
import { REQUEST_ID_HEADER, requestIdOf } from "../request-id.js";
import { recordOf, type RequestRecord, type Summary, summaryOf, summaryOfBroken } from "./request-record.js";

/** The record is made only if it is wanted. */
export type OnRequestEnd = (summary: Summary, record: () => RequestRecord, error?: unknown) => void;

/** Work goes on after its client has left. Its record waits this long for it. */
const AFTER_HANG_UP_MS = 5000;

/** Gives each request its id and reports its end, once. It stands before the router, so that no kind of answer escapes it. */
export class RequestWatcher {
  inFlight = 0;
  private readonly abandoned = new Set<() => void>();
  private readonly pipelined = new WeakMap<Socket, Set<() => void>>();

  constructor(
    server: Server,
    private readonly onEnd: OnRequestEnd,
  ) {
    server.prependListener("request", (request, response) => this.watch(request, response));
    // The socket that is answered is the TLS one, if there is one.
    for (const event of ["connection", "secureConnection"]) server.on(event, (socket) => this.watchSocket(socket));
  }

  /** Reports the requests whose clients have left as they now stand. */
  settle(): void {
    for (const end of this.abandoned) end();
  }

  private watch(request: IncomingMessage, response: ServerResponse): void {
    const startMs = performance.now();
    // A closed socket no longer knows it.
    const address = request.socket.remoteAddress;
    response.setHeader(REQUEST_ID_HEADER, requestIdOf(request));
    this.inFlight++;
    const end = (): void => {
      this.inFlight--;
      const summary = summaryOf(request, response, performance.now() - startMs);
      const { error } = factsOf(request);
      reportDamage(error);
      this.onEnd(summary, () => recordOf(request, address, summary), error);
    };
    const onClose = (): void => (response.headersSent ? end() : this.awaitAnswer(response, end));
    response.on("close", onClose);
    if (!response.socket) this.watchPipelined(request.socket, response, onClose);
  }

  /** An answer that waits its turn on a connection does not hear that the connection has closed. */
  private watchPipelined(socket: Socket, response: ServerResponse, onClose: () => void): void {
    const waiting = this.pipelined.get(socket) ?? new Set();
    if (!this.pipelined.has(socket)) socket.once("close", () => waiting.forEach((close) => close()));
    const close = (): void => {
      response.off("close", onClose);
      onClose();
    };
    this.pipelined.set(socket, waiting.add(close));
    response.once("socket", () => waiting.delete(close));
  }

  /** Otherwise a caller could keep an action out of the audit log by hanging up before it is worked out. */
  private awaitAnswer(response: ServerResponse, end: () => void): void {
    const endOnce = (): void => {
      clearTimeout(timer);
      if (this.abandoned.delete(endOnce)) end();
    };
    const timer = setTimeout(endOnce, AFTER_HANG_UP_MS).unref();
    this.abandoned.add(endOnce);
    // Without a socket, Node emits nothing when the answer ends.
    response.end = new Proxy(response.end, {
      apply(original, self, args: unknown[]): unknown {
        queueMicrotask(endOnce);
        return Reflect.apply(original, self, args);
      },
    });
  }

  private watchSocket(socket: Socket): void {
    socket.on(BROKEN_REQUEST, (status: number, requestId: string) => {
      const summary = summaryOfBroken(status);
      this.onEnd(summary, () => ({ requestId, address: socket.remoteAddress, ...summary }));
    });
  }
}
