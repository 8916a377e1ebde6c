import { randomUUID } from "node:crypto";
import type { FastifyInstance, FastifyReply } from "fastify";
import { isJsonObject } from "../../base/json.js";
import type { Engine } from "../../engine/engine.js";
import { sendAwsError } from "../aws-errors.js";
import { describeFailure, type OnNotice } from "../error-replies.js";
import { signingScopeOf } from "../signing-scope.js";
import { bucketOperations } from "./buckets.js";
import { awsErrorOf } from "./errors.js";
import { indexOperations } from "./indexes.js";
import type { Call, Operation } from "./operation.js";
import { policyOperations } from "./policies.js";
import { listTagsForResource, tagResource, untagResource } from "./tags.js";
import { vectorOperations } from "./vectors.js";

interface Options {
  readonly engine: Engine;
  readonly onNotice: OnNotice;
}

interface OnResource {
  Params: { "*": string };
  Querystring: { tagKeys?: string | string[] };
}

const POSTED = { ...bucketOperations, ...policyOperations, ...indexOperations, ...vectorOperations };
const DEFAULT_REGION = "us-east-1";
const REGION = /^[a-z0-9-]{1,63}$/;

/** The S3 Vectors API. The server parses and writes the JSON. */
export async function s3VectorsRoutes(app: FastifyInstance, { engine, onNotice }: Options): Promise<void> {
  const answer = async (operation: Operation, input: unknown, reply: FastifyReply): Promise<unknown> => {
    const region = signingScopeOf(reply.request.raw)?.region ?? "";
    const warnings: string[] = [];
    const call: Call = {
      engine,
      region: REGION.test(region) ? region : DEFAULT_REGION,
      warn: (message) => void warnings.push(message),
      notify: onNotice,
    };
    const output = await operation(call, input);
    if (warnings.length > 0) reply.header("x-serac-warning", toAscii(warnings.join("; ")));
    reply.type("application/json");
    return output ?? {};
  };

  app.addHook("onRequest", (_, reply, done) => {
    reply.header("x-amzn-requestid", randomUUID());
    done();
  });
  app.setErrorHandler((thrown, request, reply) => {
    const error = awsErrorOf(thrown);
    if (error.status === 500) onNotice(describeFailure(request, thrown));
    sendAwsError(reply, error);
  });

  for (const [name, operation] of Object.entries(POSTED)) {
    app.post(`/${name}`, ({ body }, reply) => answer(operation, body, reply));
  }
  app.get<OnResource>("/tags/*", ({ params }, reply) => {
    return answer(listTagsForResource, { resourceArn: params["*"] }, reply);
  });
  app.post<OnResource>("/tags/*", ({ params, body }, reply) => {
    return answer(tagResource, { ...(isJsonObject(body) && body), resourceArn: params["*"] }, reply);
  });
  app.delete<OnResource>("/tags/*", ({ params, query }, reply) => {
    return answer(untagResource, { resourceArn: params["*"], tagKeys: [query.tagKeys ?? []].flat() }, reply);
  });
}

/** A warning can quote the caller's text, and a header holds only printable ASCII. */
function toAscii(text: string): string {
  return text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
