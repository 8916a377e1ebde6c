// The errors that no protocol's routes can answer, because the request reached none of them.
import { STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { FastifyReply, FastifyRequest } from "fastify";
import { messageOf, quote, SeracError } from "../base/errors.js";
import { sendAwsError } from "./aws-errors.js";
import { Refusal } from "./refusal.js";
import { awsErrorOf } from "./s3-vectors/errors.js";
import { errorAnswerOf } from "./s3/errors.js";
import { Responder } from "./s3/responder.js";
import { isForS3, signingScopeOf } from "./signing-scope.js";
import { errorReplyOf } from "./v1/errors.js";

export type OnNotice = (message: string) => void;

/** Answers in AWS's form if the request is signed, and in Serac's own if not. Returns the status. */
export function sendError(reply: FastifyReply, thrown: unknown): number {
  if (isForS3(reply.request.raw)) {
    const responder = new Responder(reply.request.raw, reply.hijack().raw);
    const answer = errorAnswerOf(thrown, responder.requestId);
    void responder.send(answer);
    return answer.status;
  }
  if (signingScopeOf(reply.request.raw)) {
    sendAwsError(reply, awsErrorOf(thrown));
  } else {
    const { status, error } = errorReplyOf(thrown);
    reply.status(status).send({ error });
  }
  return reply.statusCode;
}

export function unknownRoute({ method, originalUrl: url, raw }: FastifyRequest): Error {
  const message = `there is no route ${method} ${quote(url)}`;
  return signingScopeOf(raw) ? new Refusal(404, message) : new SeracError("not_found", message);
}

/** For the operator. An error that is not Serac's own is a bug, so it comes with its stack. */
export function describeFailure({ method, originalUrl, raw }: FastifyRequest, error: unknown): string {
  // The query of a presigned URL is a credential.
  const url = isForS3(raw) ? originalUrl.replace(/\?.*/s, "") : originalUrl;
  const stack = error instanceof Error && !(error instanceof SeracError) ? error.stack : undefined;
  return `request ${method} ${quote(url)} failed: ${stack ?? messageOf(error)}`;
}

const BROKEN_REQUEST_STATUSES = new Map([
  ["ERR_HTTP_REQUEST_TIMEOUT", 408],
  ["HPE_HEADER_OVERFLOW", 431],
]);

/** Node could not read the request as HTTP, so there is only a socket to write to. */
export function answerBrokenRequest(error: Error & { code: string }, socket: Duplex): void {
  if (socket.writable) {
    const status = BROKEN_REQUEST_STATUSES.get(error.code) ?? 400;
    const body = JSON.stringify({ error: { code: "invalid", message: `cannot read the request: ${error.message}` } });
    socket.write(
      `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: application/json\r\n` +
        `content-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
    );
  }
  socket.destroy();
}
