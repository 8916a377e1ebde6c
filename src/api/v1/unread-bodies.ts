import type { FastifyInstance } from "fastify";
import { earlyAnswer } from "../streaming.js";

/** The routes of this scope stream their bodies, whatever the content type, and may answer before a body has come. */
export function leaveBodiesUnread(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_, __, done) => done(null));
  app.addHook("onSend", async ({ raw }, reply, payload) => {
    if (raw.complete || typeof payload !== "string") return payload;
    reply.header("content-length", Buffer.byteLength(payload));
    return earlyAnswer(raw, payload);
  });
}
