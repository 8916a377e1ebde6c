// A token is stored nowhere. Its session token is `<key id>.<claims as base64url JSON>`, and its secret is a MAC of that
// and of its id under the key's secret. So the secret proves the claims, and all of a key's tokens end with it.
import { createHmac } from "node:crypto";
import { z } from "zod";
import { KIB } from "../base/bytes.js";
import { quote, refuse, SeracError } from "../base/errors.js";
import { parseJson, stringifyJson } from "../base/json.js";
import { type Caller, type Grant, RIGHTS } from "./caller.js";
import { type Credentials, newAccessId, SECRET_LENGTH } from "./credentials.js";
import { allows, checkGrants, checkHeld } from "./grants.js";
import { narrowCaller, type Narrowing } from "./narrowing.js";

export interface TokenWishes extends Narrowing {
  readonly grants?: readonly Grant[];
  readonly locations?: readonly string[];
  readonly seconds?: number;
}

export interface Token extends Required<Credentials> {
  readonly expiresAtMs: number;
  /** Whom its holder is taken for. */
  readonly caller: Caller;
}

export interface ActiveKey {
  readonly id: string;
  readonly secret: string;
  readonly caller: Caller;
}

const DEFAULT_TOKEN_SECONDS = 900;
const MAX_TOKEN_SECONDS = 12 * 3600;
/** It has to fit among a request's headers. */
export const MAX_SESSION_TOKEN_BYTES = 64 * KIB;

const LATEST_TIME_MS = Date.UTC(10_000, 0);

const CLAIMS = z.strictObject({
  version: z.literal(1),
  expiresAtMs: z.int().min(0).max(LATEST_TIME_MS),
  grants: z
    .array(z.strictObject({ right: z.enum(RIGHTS), bucket: z.string().optional(), index: z.string().optional() }))
    .optional(),
  locations: z.array(z.string()).optional(),
  labels: z.unknown().optional(),
  filters: z.unknown().optional(),
  subject: z.unknown().optional(),
});

/** `maker` is `key` itself, or was narrowed from it. */
export function mintToken(key: ActiveKey, maker: Caller, wishes: TokenWishes, nowMs: number): Token {
  const { seconds = DEFAULT_TOKEN_SECONDS } = wishes;
  if (!Number.isInteger(seconds) || seconds < 1 || seconds > MAX_TOKEN_SECONDS) {
    refuse(`a token lasts from 1 to ${MAX_TOKEN_SECONDS} whole seconds, not ${seconds}`);
  }
  const grants = wishes.grants && checkGrants(wishes.grants);
  checkHeld(grants ?? [], maker.grants);
  checkLocations(wishes.locations ?? [], maker.locations);
  const { restriction, subject } = narrowCaller(maker, wishes);
  // The key's own restriction is applied whenever the token is used, so it need not travel.
  const own = key.caller.restriction;
  const ownFilters = new Set(own?.filters.map(stringifyJson));
  const filters = restriction?.filters.filter((filter) => !ownFilters.has(stringifyJson(filter)));
  const claims: z.input<typeof CLAIMS> = {
    version: 1,
    expiresAtMs: Math.min(Math.floor(nowMs) + seconds * 1000, maker.expiresAtMs ?? Infinity),
    grants: grants ?? (maker.isNarrowed && [...maker.grants]),
    locations: (wishes.locations ?? maker.locations)?.slice(),
    labels: restriction?.labels?.length === own?.labels?.length ? undefined : restriction?.labels,
    filters: filters?.length ? filters : undefined,
    subject,
  };
  const sessionToken = `${key.id}.${Buffer.from(stringifyJson(claims)).toString("base64url")}`;
  if (sessionToken.length > MAX_SESSION_TOKEN_BYTES) {
    refuse(
      `the token would have ${sessionToken.length} bytes; the limit is ${MAX_SESSION_TOKEN_BYTES}, so give fewer labels or filters`,
    );
  }
  const accessKeyId = newAccessId("token");
  return {
    accessKeyId,
    secretAccessKey: secretOfToken(key.secret, accessKeyId, sessionToken),
    sessionToken,
    expiresAtMs: claims.expiresAtMs,
    caller: callerOfToken(key, accessKeyId, sessionToken),
  };
}

export function keyIdOfToken(sessionToken: string): string {
  return sessionToken.split(".", 1)[0]!;
}

export function secretOfToken(keySecret: string, tokenId: string, sessionToken: string): string {
  const mac = createHmac("sha256", keySecret).update(`serac token\n${tokenId}\n${sessionToken}`);
  return mac.digest("hex").slice(0, SECRET_LENGTH);
}

/** Only once the token's secret is proven. The key's holder could write any claims, so the key bounds them here too. */
export function callerOfToken({ id, caller }: ActiveKey, tokenId: string, sessionToken: string): Caller {
  const { grants, locations, ...claims } = claimsIn(sessionToken.slice(id.length + 1));
  return {
    ...narrowCaller(caller, claims),
    tokenId,
    expiresAtMs: Math.min(claims.expiresAtMs, caller.expiresAtMs ?? Infinity),
    ...(grants && {
      isNarrowed: true,
      grants: checkGrants(grants).filter((grant) => allows(caller.grants, grant.right, grant)),
    }),
    ...(locations && { locations }),
  };
}

function claimsIn(text: string): z.output<typeof CLAIMS> {
  try {
    return CLAIMS.parse(parseJson(Buffer.from(text, "base64url").toString()));
  } catch {
    return refuse("the token is not in the form that this release makes; get a new one");
  }
}

function checkLocations(locations: readonly string[], held: readonly string[] | undefined): void {
  const wider =
    held && locations.find((place) => !held.some((own) => `${place}/`.startsWith(own.replace(/\/?$/, "/"))));
  if (wider !== undefined)
    throw new SeracError("forbidden", `the caller cannot grant ${quote(wider)}, which it lacks itself`);
}
