import type { ServerResponse } from "node:http";
import type { FastifyInstance } from "fastify";

const DRAIN_TIMEOUT_MS = 30_000;

/**
 * Returns a function that closes the server once its requests are answered, or the timeout has passed. Node alone would
 * also wait for each kept-alive connection that was busy at that moment, and for any that has not yet sent a request.
 */
export function drainingClose(app: FastifyInstance): () => Promise<void> {
  let unanswered = 0;
  let closing: Promise<void> | undefined;
  const hangUp = (): void => app.server.closeAllConnections();
  const hangUpIfDrained = (): void => {
    if (closing && unanswered === 0) hangUp();
  };
  app.server.on("connection", hangUpIfDrained);
  app.server.on("request", (_, response: ServerResponse) => {
    unanswered++;
    response.once("close", () => {
      unanswered--;
      hangUpIfDrained();
    });
  });
  return () => {
    if (!closing) {
      const timer = setTimeout(hangUp, DRAIN_TIMEOUT_MS);
      closing = app.close().finally(() => clearTimeout(timer));
      hangUpIfDrained();
    }
    return closing;
  };
}
