import type { FastifyInstance } from "fastify";
import { isJsonObject } from "../../base/json.js";
import { awsJsonService, type ServiceOptions } from "../aws-json/service.js";
import { type Guard, NO_NEEDS } from "../rights/route-access.js";
import { EACH, VectorJson } from "../vector-json.js";
import { bucketOperations } from "./buckets.js";
import { awsErrorOf } from "./errors.js";
import type { Guarded } from "./guarded.js";
import { indexOperations } from "./indexes.js";
import { policyOperations } from "./policies.js";
import { listTagsForResource, needOnArn, tagResource, untagResource } from "./tags.js";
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

function accessOf(operation: string, { right }: Guarded, needs: Guard["needs"] = NO_NEEDS): { access: Guard } {
  return { access: { protocol: "s3vectors", operation, right, honoursRestriction: true, needs } };
}

/** The S3 Vectors API. */
export async function s3VectorsRoutes(app: FastifyInstance, options: ServiceOptions): Promise<void> {
  const answer = awsJsonService(app, options, awsErrorOf);
  for (const [name, posted] of Object.entries(POSTED)) {
    const config = { ...accessOf(name, posted), vectors: VECTORS[name] };
    app.post(`/${name}`, { config }, ({ body }, reply) => answer(posted.operation, body, reply));
  }
  const listing = { config: accessOf("ListTagsForResource", listTagsForResource) };
  app.get<OnResource>("/tags/*", listing, ({ params }, reply) => {
    return answer(listTagsForResource.operation, { resourceArn: params["*"] }, reply);
  });
  const tagging = {
    config: accessOf("TagResource", tagResource, ({ params }) => needOnArn("s3vectors:TagResource", params)),
  };
  app.post<OnResource>("/tags/*", tagging, ({ params, body }, reply) => {
    return answer(tagResource.operation, { ...(isJsonObject(body) && body), resourceArn: params["*"] }, reply);
  });
  const untagging = { config: accessOf("UntagResource", untagResource) };
  app.delete<OnResource>("/tags/*", untagging, ({ params, query }, reply) => {
    return answer(untagResource.operation, { resourceArn: params["*"], tagKeys: [query.tagKeys ?? []].flat() }, reply);
  });
}
