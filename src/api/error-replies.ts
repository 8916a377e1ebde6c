// The errors that no protocol's routes can answer, because the request reached none of them.
import { randomUUID } from "node:crypto";
import { STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { FastifyReply, FastifyRequest } from "fastify";
import { quote, SeracError } from "../base/errors.js";
import { loggedErrorOf } from "../base/logged-error.js";
import { sendAwsError } from "./aws-errors.js";
import { loggedPathOf } from "./monitoring/logged-path.js";
import { Refusal } from "./refusal.js";
import { factsOf } from "./request-facts.js";
import { REQUEST_ID_HEADER, requestIdOf } from "./request-id.js";
import { awsErrorOf } from "./s3-vectors/errors.js";
import { errorAnswerOf } from "./s3/errors.js";
import { Responder } from "./s3/responder.js";
import { isForS3, signingScopeOf } from "./signing-scope.js";
import { errorReplyOf } from "./v1/errors.js";

/** A notice that comes with a request's id tells of that request's failure. */
export type OnNotice = (message: string, requestId?: string) => void;

/** Answers in AWS's form if the request is signed, and in Serac's own if not. Returns the status. */
export function sendError(reply: FastifyReply, thrown: unknown): number {
  const requestId = requestIdOf(reply.request.raw);
  factsOf(reply.request.raw).error = thrown;
  if (isForS3(reply.request.raw)) {
    const responder = new Responder(reply.request.raw, reply.hijack().raw);
    const answer = errorAnswerOf(thrown, requestId);
    void responder.send(answer);
    return answer.status;
  }
  if (signingScopeOf(reply.request.raw)) {
    sendAwsError(reply, awsErrorOf(thrown, requestId));
  } else {
    const { status, error } = errorReplyOf(thrown, requestId);
    reply.status(status).send({ error });
  }
  return reply.statusCode;
}

/** The router's own message would repeat a URL of any length, with the credentials of a presigned one. */
export function unreadableUrl({ raw }: FastifyRequest): Error {
  return new Refusal(400, `the path ${quote(loggedPathOf(raw))} has a % that does not begin an escape of UTF-8`);
}

export function unknownRoute({ method, originalUrl: url, raw }: FastifyRequest): Error {
  const message = `there is no route ${method} ${quote(url)}`;
  return signingScopeOf(raw) ? new Refusal(404, message) : new SeracError("not_found", message);
}

/** Tells the operator of a failure that is not the caller's fault. */
export function noticeFailure({ method, raw }: FastifyRequest, error: unknown, onNotice: OnNotice): void {
  factsOf(raw).error = error;
  onNotice(`request ${method} ${quote(loggedPathOf(raw))} failed: ${loggedErrorOf(error)}`, requestIdOf(raw));
}

/** The socket's event for such a request, with the status and the id of its answer. */
export const BROKEN_REQUEST = "brokenRequest";
const BROKEN_REQUEST_STATUSES = new Map([
  ["ERR_HTTP_REQUEST_TIMEOUT", 408],
  ["HPE_HEADER_OVERFLOW", 431],
]);

/** Node could not read the request as HTTP, so there is only a socket to write to. */
export function answerBrokenRequest(error: Error & { code: string }, socket: Duplex): void {
  if (socket.writable) {
    const status = BROKEN_REQUEST_STATUSES.get(error.code) ?? 400;
    const requestId = randomUUID();
    socket.emit(BROKEN_REQUEST, status, requestId);
    const body = JSON.stringify({ error: { code: "invalid", message: `cannot read the request: ${error.message}` } });
    socket.write(
      `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: application/json\r\n` +
        `${REQUEST_ID_HEADER}: ${requestId}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
    );
  }
  socket.destroy();
}
