import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { quote, SeracError } from "../../base/errors.js";
import { DocumentService } from "../../engine/document-service.js";
import type { Engine } from "../../engine/engine.js";
import { Service } from "../../engine/service.js";
import { describeFailure, type OnNotice } from "../error-replies.js";
import { EACH, VectorJson } from "../vector-json.js";
import { arrowRoutes } from "./arrow-routes.js";
import { BODIES } from "./bodies.js";
import { documentRoutes } from "./document-routes.js";
import { ENDPOINTS, OPERATION_NAMES, type OperationName, perform } from "./endpoints.js";
import { errorReplyOf } from "./errors.js";
import { lakehouseRoutes } from "./lakehouse/routes.js";
import { policyRoutes } from "./policy-routes.js";
import { checkParameters, parseBody, strict } from "./schemas.js";

interface Parts {
  Params: Record<string, string>;
  Querystring: Record<string, unknown>;
}

const VECTORS: Partial<Record<OperationName, VectorJson>> = {
  query: new VectorJson("vector"),
  queryBatch: new VectorJson("queries", EACH, "vector"),
  upsert: new VectorJson("rows", EACH, "vector"),
  replace: new VectorJson("rows", EACH, "vector"),
};

/** Serac's own API. The server registers it under `/v1`, and parses and writes the JSON. */
export async function v1Routes(
  app: FastifyInstance,
  { engine, onNotice }: { engine: Engine; onNotice: OnNotice },
): Promise<void> {
  const service = new Service(engine);

  app.setErrorHandler((thrown, request, reply) => {
    const { status, error } = errorReplyOf(thrown);
    if (status === 500) onNotice(describeFailure(request, thrown));
    return reply.status(status).send({ error });
  });
  app.setNotFoundHandler(({ method, url }) => {
    throw new SeracError("not_found", `there is no route ${method} ${quote(url)}`);
  });

  await app.register(arrowRoutes, { engine, service, onNotice });
  await app.register(policyRoutes, { policies: engine.policies });
  await app.register(documentRoutes, { documents: new DocumentService(engine) });
  await app.register(lakehouseRoutes, { lakehouse: engine.lakehouse });
  for (const name of OPERATION_NAMES) {
    const { method, path, status = 200 } = ENDPOINTS[name];
    let schema: z.ZodType<object> | undefined;
    app.route<Parts>({
      method,
      url: path,
      config: { vectors: VECTORS[name] },
      handler: async ({ params, query, body }, reply) => {
        checkParameters(query);
        schema ??= z.compile(strict(BODIES[name]));
        return reply.status(status).send(await perform(service, name, Object.assign(parseBody(schema, body), params)));
      },
    });
  }
}
