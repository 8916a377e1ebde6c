import type { FastifyReply } from "fastify";
import { signingScopeOf } from "./signing-scope.js";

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

const RETRY_AFTER_SECONDS = 1;

/** In the form that the caller's SDK reads: XML for S3, JSON for the rest. */
export function sendAwsError(reply: FastifyReply, { status, name, message, fieldList }: AwsError): void {
  reply.status(status);
  if (status === 503) reply.header("retry-after", RETRY_AFTER_SECONDS);
  if (signingScopeOf(reply.request.raw)?.service === "s3") {
    const text = message.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
    reply.type("application/xml").send(`<Error><Code>${name}</Code><Message>${text}</Message></Error>`);
  } else {
    reply.header("x-amzn-errortype", name).type("application/json").send(JSON.stringify({ message, fieldList }));
  }
}
