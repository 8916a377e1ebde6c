import type { FastifyInstance } from "fastify";
import type { Lakehouse } from "../../../engine/lakehouse/lakehouse.js";
import { checkParameters, parseBody, strict } from "../schemas.js";
import * as links from "./link-operations.js";
import * as maintenance from "./maintenance-operations.js";
import type { AnyOperation } from "./operation.js";
import * as tables from "./table-operations.js";

interface Parts {
  Params: Record<string, string>;
  Querystring: Record<string, unknown>;
}

const OPERATIONS: readonly AnyOperation[] = Object.values({ ...tables, ...maintenance, ...links });

export async function lakehouseRoutes(app: FastifyInstance, { lakehouse }: { lakehouse: Lakehouse }): Promise<void> {
  // A request that waits for a sync would hold up the stop.
  app.addHook("preClose", async () => lakehouse.links.hurry());
  for (const { method, path, status = 200, body: shape, run } of OPERATIONS) {
    const schema = strict(shape);
    app.route<Parts>({
      method,
      url: path,
      handler: async ({ params, query, body }, reply) => {
        checkParameters(query);
        // The operation's own shape has checked the body.
        return reply.status(status).send(await run(lakehouse, { ...parseBody(schema, body), ...params } as never));
      },
    });
  }
}
