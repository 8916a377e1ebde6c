import type { FastifyInstance } from "fastify";
import { exportStream, loadStream } from "../../engine/bulk.js";
import type { Engine } from "../../engine/engine.js";
import type { Operations } from "../../engine/operations.js";
import type { IndexName } from "../../vectors/root.js";
import { describeFailure, type OnNotice } from "../error-replies.js";
import { ResponseStream, streamBody } from "../streaming.js";
import { BODIES } from "./bodies.js";
import { checkParameters, parseBody, strict } from "./schemas.js";
import { leaveBodiesUnread } from "./unread-bodies.js";

interface OnIndex {
  Params: IndexName;
  Querystring: Record<string, unknown>;
}

interface ArrowRouteOptions {
  readonly engine: Engine;
  readonly service: Operations;
  readonly onNotice: OnNotice;
}

const INDEX = "/indexes/:bucket/:index";
const ARROW_STREAM = "application/vnd.apache.arrow.stream";

const { where, params, filter, asOf, select, includeVectors } = BODIES.query;
const exportBody = strict({ where, params, filter, asOf, select, includeVectors });

/** Bulk load and export. */
export async function arrowRoutes(app: FastifyInstance, options: ArrowRouteOptions): Promise<void> {
  const { engine, onNotice } = options;
  app.addHook<OnIndex>("preHandler", async ({ query }) => checkParameters(query));
  await app.register(loadRoute, options);

  app.post<OnIndex>(`${INDEX}/export`, async (request, reply) => {
    const stream = new ResponseStream(reply.raw);
    try {
      await exportStream(engine, { ...parseBody(exportBody, request.body), ...request.params }, (bytes) => {
        if (!reply.sent) reply.hijack().raw.writeHead(200, { "content-type": ARROW_STREAM });
        return stream.write(bytes);
      });
      stream.end();
    } catch (error) {
      if (!reply.sent) throw error;
      if (!stream.isAbandoned) onNotice(describeFailure(request, error));
      stream.break();
    }
  });
}

/** In a scope of its own, since its body is left unread. */
async function loadRoute(app: FastifyInstance, { engine, service }: ArrowRouteOptions): Promise<void> {
  leaveBodiesUnread(app);
  app.post<OnIndex>(`${INDEX}/load`, ({ params, raw }) => loadStream(engine, service, params, streamBody(raw)));
}
