import type { FastifyInstance, FastifyReply, FastifyRequest, HTTPMethods } from "fastify";
import { quote } from "../../base/errors.js";
import type { Engine } from "../../engine/engine.js";
import { noticeFailure, type OnNotice } from "../error-replies.js";
import { requestIdOf } from "../request-id.js";
import { type Guard, anyKey } from "../rights/route-access.js";
import { byEndpoint } from "./access.js";
import { type Answer, Call, type Endpoint } from "./call.js";
import { errorModelOf, RestError } from "./errors.js";
import { NAMESPACE_ENDPOINTS } from "./namespace-endpoints.js";
import { TABLE_ENDPOINTS } from "./table-endpoints.js";
import { bucketOfWarehouse, DEFAULT_WAREHOUSE } from "./warehouse.js";

const ENDPOINTS = [...NAMESPACE_ENDPOINTS, ...TABLE_ENDPOINTS];
/** Unsigned or with a token, and signed as for Amazon's own Iceberg endpoint. */
const SIGNINGS = [{}, { constraints: { awsService: "s3tables" } }];
const VIEW_PATH = /\/v1\/[^/]+\/(?:views\/rename|namespaces\/[^/]+\/(?:register-view|views(\/[^/?]+)?))(?:\?|$)/;
/** A slowed writer is told at each commit, and the operator this often. */
const NOTICE_PERIOD_MS = 60_000;

const CONFIG: Endpoint = {
  route: "GET /v1/config",
  name: "getConfig",
  // It only repeats the warehouse's name.
  access: byEndpoint("read"),
  async answer(call) {
    const prefix = bucketOfWarehouse(call.parameter("warehouse") || DEFAULT_WAREHOUSE);
    return { body: { defaults: {}, overrides: { prefix }, endpoints: ENDPOINTS.map(({ route }) => route) } };
  },
};

/** Iceberg's REST catalog. The server registers it under `/iceberg`, and parses and writes the JSON. */
export async function icebergRoutes(
  app: FastifyInstance,
  { engine, onNotice }: { engine: Engine; onNotice: OnNotice },
): Promise<void> {
  const { clock } = engine.parts.vectors.runtime;
  let noticedAtMs = -Infinity;

  const send = (reply: FastifyReply, { body, status = body ? 200 : 204, etag, warning }: Answer): FastifyReply => {
    if (etag !== undefined) reply.header("etag", etag);
    if (warning !== undefined) {
      reply.header("x-serac-warning", asHeaderValue(warning));
      if (clock.now() - noticedAtMs >= NOTICE_PERIOD_MS) {
        noticedAtMs = clock.now();
        onNotice(warning);
      }
    }
    return reply.status(status).send(body);
  };

  app.setErrorHandler((thrown, request, reply) => {
    const error = errorModelOf(thrown, requestIdOf(request.raw));
    if (error.code === 500) noticeFailure(request, thrown, onNotice);
    if (error.code === 503) reply.header("retry-after", "1");
    return reply.status(error.code).send({ error });
  });
  for (const signing of SIGNINGS) {
    for (const endpoint of [CONFIG, ...ENDPOINTS]) {
      const [method, path = ""] = endpoint.route.split(" ");
      app.route({
        ...signing,
        // The route's type begins with one.
        method: method as HTTPMethods,
        url: path.replace(/\{(\w+)\}/g, ":$1"),
        exposeHeadRoute: false,
        config: { access: guardOf(endpoint) },
        handler: async (request, reply) => send(reply, await endpoint.answer(new Call(request))),
      });
    }
    // As a hook it answers before the body is read, which need not be JSON.
    app.all("/*", { ...signing, config: { access: anyKey("iceberg") }, onRequest: refuseUnserved }, refuseUnserved);
  }
}

function guardOf({ name: operation, access: { right, needs } }: Endpoint): Guard {
  return { protocol: "iceberg", operation, right, needs: (request) => needs(new Call(request)) };
}

async function refuseUnserved({ method, url }: FastifyRequest): Promise<never> {
  const view = VIEW_PATH.exec(url);
  const reason = "Serac's catalog holds tables, and no views";
  if (view?.[1] && method !== "POST") throw new RestError(404, "NoSuchViewException", reason);
  if (view) throw new RestError(406, "UnsupportedOperationException", reason);
  const advice = url.includes("/v1/oauth/")
    ? "POST /iceberg/v1/oauth/tokens gives a token for a key"
    : "GET /iceberg/v1/config lists those that there are";
  throw new RestError(404, "NotFoundException", `there is no route ${method} ${quote(url)}; ${advice}`);
}

/** A table's name may hold any text, and a header only ASCII. */
function asHeaderValue(text: string): string {
  return text.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
