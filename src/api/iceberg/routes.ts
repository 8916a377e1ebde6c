import type { FastifyInstance } from "fastify";
import type { Engine } from "../../engine/engine.js";
import type { OnNotice } from "../error-replies.js";

export async function icebergRoutes(
  _app: FastifyInstance,
  _options: { engine: Engine; onNotice: OnNotice },
): Promise<void> {}
