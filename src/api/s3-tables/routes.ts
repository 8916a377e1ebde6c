import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { refuse } from "../../base/errors.js";
import { isJsonObject } from "../../base/json.js";
import { sendAwsError } from "../aws-errors.js";
import { awsJsonService, type ServiceOptions } from "../aws-json/service.js";
import { anyKey } from "../rights/route-access.js";
import { bucketRoutes } from "./buckets.js";
import { tablesErrorOf } from "./errors.js";
import { maintenanceRoutes } from "./maintenance.js";
import { namespaceRoutes } from "./namespaces.js";
import { accessOf } from "./needs.js";
import { policyRoutes } from "./policies.js";
import { storageRoutes } from "./storage.js";
import { tableRoutes } from "./tables.js";
import { tagRoutes } from "./tags.js";
import { UNSUPPORTED } from "./unsupported.js";

interface WithMembers {
  Params: Record<string, string>;
  Querystring: Record<string, string | string[]>;
}

const ROUTES = [
  ...bucketRoutes,
  ...namespaceRoutes,
  ...tableRoutes,
  ...policyRoutes,
  ...tagRoutes,
  ...maintenanceRoutes,
  ...storageRoutes,
];
const constraints = { awsService: "s3tables" };

/** The S3 Tables API, over the same catalog as the Iceberg API. */
export async function s3TablesRoutes(app: FastifyInstance, options: ServiceOptions): Promise<void> {
  const answer = awsJsonService(app, options, tablesErrorOf);
  for (const [name, method, url, status, operation] of ROUTES) {
    app.route<WithMembers>({
      method,
      url,
      constraints,
      config: { access: accessOf(name) },
      handler({ params, query, body = {} }, reply) {
        if (!isJsonObject(body)) refuse("the request body must be a JSON object");
        // The SDKs tell some operations apart by `x-id`.
        const members = Object.entries(query).filter(([name]) => !/^x-/i.test(name));
        return answer(operation, { ...Object.fromEntries(members), ...body, ...params }, reply.status(status));
      },
    });
  }
  for (const [name, place] of Object.entries(UNSUPPORTED)) {
    const [method = "", url = ""] = place.split(" ");
    const handler = (_: FastifyRequest, reply: FastifyReply): void =>
      sendAwsError(reply, { status: 501, name: "NotImplemented", message: `Serac does not support ${name}` });
    // As a hook it answers before the body is read, which need not be JSON.
    app.route({ method, url, constraints, config: { access: anyKey("s3tables", name) }, onRequest: handler, handler });
  }
}
