import type { FastifyInstance } from "fastify";
import { isJsonObject } from "../../base/json.js";
import { awsJsonService, type ServiceOptions } from "../aws-json/service.js";
import { EACH, VectorJson } from "../vector-json.js";
import { bucketOperations } from "./buckets.js";
import { awsErrorOf } from "./errors.js";
import { indexOperations } from "./indexes.js";
import { policyOperations } from "./policies.js";
import { listTagsForResource, tagResource, untagResource } from "./tags.js";
import { vectorOperations } from "./vectors.js";

interface OnResource {
  Params: { "*": string };
  Querystring: { tagKeys?: string | string[] };
}

const POSTED = { ...bucketOperations, ...policyOperations, ...indexOperations, ...vectorOperations };
const VECTORS: Partial<Record<string, VectorJson>> = {
  PutVectors: new VectorJson("vectors", EACH, "data", "float32"),
  QueryVectors: new VectorJson("queryVector", "float32"),
};

/** The S3 Vectors API. */
export async function s3VectorsRoutes(app: FastifyInstance, options: ServiceOptions): Promise<void> {
  const answer = awsJsonService(app, options, awsErrorOf);
  for (const [name, operation] of Object.entries(POSTED)) {
    app.post(`/${name}`, { config: { vectors: VECTORS[name] } }, ({ body }, reply) => answer(operation, body, reply));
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
