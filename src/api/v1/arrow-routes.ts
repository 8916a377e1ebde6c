import type { FastifyInstance } from "fastify";
import { exportStream, loadStream } from "../../engine/bulk.js";
import type { Engine } from "../../engine/engine.js";
import type { Operations } from "../../engine/operations.js";
import type { TablePins } from "../../query/cursor.js";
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
      await exportStream(engine, { ...parseBody(exportBody, request.body), ...request.params }, (bytes, tables) => {
        if (!reply.sent) reply.hijack().raw.writeHead(200, headersOf(tables));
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

/** A header holds only ASCII, so the JSON in it escapes all else. */
function headersOf(tables: TablePins | undefined): Record<string, string> {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = tables && JSON.stringify(tables).replace(/[^ -~]/g, escape);
  return { "content-type": ARROW_STREAM, ...(json && { "serac-tables": json }) };
}

/** In a scope of its own, since its body is left unread. */
async function loadRoute(app: FastifyInstance, { engine, service }: ArrowRouteOptions): Promise<void> {
  leaveBodiesUnread(app);
  app.post<OnIndex>(`${INDEX}/load`, ({ params, raw }) => loadStream(engine, service, params, streamBody(raw)));
}
