import type { FastifyInstance } from "fastify";
import { quote, SeracError } from "../../base/errors.js";
import type { Engine } from "../../engine/engine.js";
import { Service } from "../../engine/service.js";
import type { IndexName } from "../../vectors/root.js";
import { describeFailure, type OnNotice } from "../error-replies.js";
import { errorReplyOf } from "./errors.js";
import { createIndexBody, emptyBody, optimizeBody, parseBody, queryBody, upsertBody } from "./schemas.js";

interface OnIndex {
  Params: IndexName;
}

const INDEX = "/indexes/:bucket/:index";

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

  app.post("/query", ({ body }) => service.query(parseBody(queryBody, body)));
  app.post("/indexes", async ({ body }, reply) => {
    return reply.status(201).send(await service.createIndex(parseBody(createIndexBody, body)));
  });
  app.get<OnIndex>(INDEX, ({ params }) => service.status(params));
  app.post<OnIndex>(`${INDEX}/upsert`, ({ params, body }) => {
    return service.upsert({ ...params, ...parseBody(upsertBody, body) });
  });
  app.post<OnIndex>(`${INDEX}/flush`, ({ params, body }) => {
    parseBody(emptyBody, body);
    return service.flush(params);
  });
  app.post<OnIndex>(`${INDEX}/optimize`, ({ params, body }) => {
    return service.optimize({ ...params, ...parseBody(optimizeBody, body) });
  });
}
