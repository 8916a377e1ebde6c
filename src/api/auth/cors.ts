// For pages that call a server with keys directly, each with its user's token. A browser sends no credential by itself,
// so another origin gains nothing by calling; these headers let the listed ones send a token and read the answer.
import type { FastifyInstance } from "fastify";
import { quote, refuse } from "../../base/errors.js";

const PREFLIGHT_SECONDS = 600;

/** `*`, or an origin as a browser writes it. */
export function parseOrigin(text: string): string {
  if (text === "*") return text;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/` && !text.includes("*")) return url.origin;
  return refuse(`${quote(text)} is not an origin; give one such as https://app.example.com, or * for any`);
}

export function allowOrigins(app: FastifyInstance, origins: readonly string[], hasKeys: () => boolean): void {
  const allowed = new Set(origins.map(parseOrigin));
  if (allowed.size === 0) return;
  app.addHook("onRequest", ({ method, headers }, reply, done) => {
    const { origin } = headers;
    // On the response itself, since streamed replies go around fastify.
    const response = reply.raw.setHeader("vary", "origin");
    if (origin === undefined || !hasKeys() || !(allowed.has(origin) || allowed.has("*"))) return done();
    response.setHeader("access-control-allow-origin", origin).setHeader("access-control-expose-headers", "*");
    if (method !== "OPTIONS" || headers["access-control-request-method"] === undefined) return done();
    reply.status(204).headers({
      "access-control-allow-methods": "GET, HEAD, PUT, POST, PATCH, DELETE",
      "access-control-allow-headers": headers["access-control-request-headers"] ?? "authorization",
      "access-control-max-age": PREFLIGHT_SECONDS,
    });
    void reply.send();
  });
}
