import type { FastifyInstance, FastifyReply } from "fastify";
import { type AwsError, sendAwsError } from "../aws-errors.js";
import { noticeFailure, type OnNotice } from "../error-replies.js";
import { requestIdOf } from "../request-id.js";
import { permitOf } from "../rights/route-access.js";
import { signingScopeOf } from "../signing-scope.js";
import type { Call, Operation } from "./operation.js";

export interface ServiceOptions {
  readonly onNotice: OnNotice;
}

/** Runs an operation, and gives the body of the reply. The server parses and writes the JSON. */
type Answer = (operation: Operation, input: unknown, reply: FastifyReply) => Promise<unknown>;

const DEFAULT_REGION = "us-east-1";
const REGION = /^[a-z0-9-]{1,63}$/;

/** Gives the routes of `app` the manners of an AWS JSON service, with its own names for errors. */
export function awsJsonService(
  app: FastifyInstance,
  { onNotice }: ServiceOptions,
  errorOf: (thrown: unknown, requestId: string) => AwsError,
): Answer {
  app.addHook("onRequest", (request, reply, done) => {
    reply.header("x-amzn-requestid", requestIdOf(request.raw));
    done();
  });
  app.setErrorHandler((thrown, request, reply) => {
    const error = errorOf(thrown, requestIdOf(request.raw));
    if (error.status === 500) noticeFailure(request, thrown, onNotice);
    sendAwsError(reply, error);
  });
  return async (operation, input, reply) => {
    const region = signingScopeOf(reply.request.raw)?.region ?? "";
    const warnings: string[] = [];
    const permit = permitOf(reply.request);
    const call: Call = {
      engine: permit.engine,
      permit,
      region: REGION.test(region) ? region : DEFAULT_REGION,
      warn: (message) => void warnings.push(message),
      notify: onNotice,
    };
    const output = await operation(call, input);
    if (warnings.length > 0) reply.header("x-serac-warning", toAscii(warnings.join("; ")));
    reply.type("application/json");
    return output ?? {};
  };
}

/** A warning can quote the caller's text, and a header holds only printable ASCII. */
function toAscii(text: string): string {
  return text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
