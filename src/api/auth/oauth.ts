// OAuth 2's client-credentials grant, at the path where Iceberg's clients look for it when they are given a `credential`.
// The client's id and secret are a key's, and it gets a token with all that the key allows.
import type { IncomingHttpHeaders } from "node:http";
import type { FastifyInstance } from "fastify";
import { bearerOf, parseBearer } from "../../access/credentials.js";
import { MAX_SESSION_TOKEN_BYTES } from "../../access/tokens.js";
import { KIB } from "../../base/bytes.js";
import type { Engine } from "../../engine/engine.js";
import { noticeFailure, type OnNotice } from "../error-replies.js";
import { Refusal } from "../refusal.js";
import { factsOf } from "../request-facts.js";
import { requestIdOf } from "../request-id.js";
import { errorReplyOf } from "../v1/errors.js";
import { Authenticator } from "./authenticate.js";
import { unproven } from "./unproven.js";

const TOKEN_SECONDS = 3600;
/** Iceberg's Java client renews by an exchange. It is taken only with the key, since no token may prolong itself. */
const GRANT_TYPES = ["client_credentials", "urn:ietf:params:oauth:grant-type:token-exchange"];

class UnsupportedGrant extends Refusal {}

export async function oauthRoutes(
  app: FastifyInstance,
  { engine: { keys, parts }, onNotice }: { engine: Engine; onNotice: OnNotice },
): Promise<void> {
  const { clock } = parts.vectors.runtime;
  const authenticator = new Authenticator(keys, clock);

  app.removeAllContentTypeParsers();
  const limit = { parseAs: "string", bodyLimit: MAX_SESSION_TOKEN_BYTES + 4 * KIB } as const;
  app.addContentTypeParser("*", limit, (_, body, done) => done(null, body));
  app.setErrorHandler((thrown, request, reply) => {
    const { status, error } = errorReplyOf(thrown, requestIdOf(request.raw));
    if (status === 500) noticeFailure(request, thrown, onNotice);
    if (status === 401) reply.header("www-authenticate", 'Basic realm="Serac"');
    return reply.status(status).send({ error: errorNameOf(thrown, status), error_description: error.message });
  });

  app.post<{ Body?: string }>("/iceberg/v1/oauth/tokens", { config: { access: "public" } }, async (request, reply) => {
    const facts = factsOf(request.raw);
    facts.action = { protocol: "iceberg", operation: "getToken", right: "read", resource: {} };
    const form = new URLSearchParams(request.body);
    if (!GRANT_TYPES.includes(form.get("grant_type") ?? "")) {
      throw new UnsupportedGrant(400, "send a form whose grant_type is client_credentials");
    }
    const caller = await authenticator.admitBearer(request.raw, clientOf(request.headers, form));
    const token = keys.mint(caller, { seconds: TOKEN_SECONDS });
    facts.action = { ...facts.action, item: token.accessKeyId };
    return reply.header("cache-control", "no-store").send({
      access_token: bearerOf(token),
      token_type: "bearer",
      expires_in: Math.floor((token.expiresAtMs - clock.now()) / 1000),
      issued_token_type: "urn:ietf:params:oauth:token-type:access_token",
    });
  });
}

/** As a bearer string. A `credential` without a colon arrives as a secret alone, and may be the whole of one. */
function clientOf({ authorization = "" }: IncomingHttpHeaders, form: URLSearchParams): string {
  const [, basic] = /^Basic +(\S+)$/i.exec(authorization) ?? [];
  const pair =
    basic === undefined
      ? [form.get("client_id"), form.get("client_secret")]
      : Buffer.from(basic, "base64").toString().split(":");
  const [accessKeyId, secretAccessKey] = [pair[0] ?? "", pair.at(-1) ?? ""];
  const bearer = parseBearer(secretAccessKey) ? secretAccessKey : bearerOf({ accessKeyId, secretAccessKey });
  if (parseBearer(bearer)) return bearer;
  return unproven(
    "missing",
    "give a key as the credential, in the form <id>:<secret>; a server without keys needs none",
  );
}

function errorNameOf(thrown: unknown, status: number): string {
  if (thrown instanceof UnsupportedGrant) return "unsupported_grant_type";
  if (status === 401) return "invalid_client";
  return status === 429 || status >= 500 ? "temporarily_unavailable" : "invalid_request";
}
