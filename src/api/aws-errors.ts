import type { FastifyReply } from "fastify";
import { requestIdOf } from "./request-id.js";

export interface FieldProblem {
  readonly path: string;
  readonly message: string;
}

export interface AwsError {
  readonly status: number;
  readonly name: string;
  readonly message: string;
  readonly fieldList?: readonly FieldProblem[];
}

export const RETRY_AFTER_SECONDS = 1;

/** In the form of AWS's JSON services. S3 has its own. */
export function sendAwsError(reply: FastifyReply, { status, name, message, fieldList }: AwsError): void {
  reply.status(status).header("x-amzn-requestid", requestIdOf(reply.request.raw));
  if (status === 503) reply.header("retry-after", RETRY_AFTER_SECONDS);
  reply.header("x-amzn-errortype", name).type("application/json").send(JSON.stringify({ message, fieldList }));
}
