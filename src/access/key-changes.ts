// What making and revoking a key does to the list.
import { MIB } from "../base/bytes.js";
import { quote, refuse, SeracError } from "../base/errors.js";
import { stringifyJson } from "../base/json.js";
import { refuseRestricted } from "../query/restriction.js";
import type { Caller, Grant } from "./caller.js";
import { isKeyId, newAccessId, newSecret } from "./credentials.js";
import { allows, checkGrants } from "./grants.js";
import type { KeyRecord } from "./key-file.js";
import { restrictionOf } from "./narrowing.js";

export interface KeyWishes {
  readonly name: string;
  readonly grants: readonly Grant[];
  readonly labels?: unknown;
  readonly filters?: unknown;
  readonly requestsPerSecond?: number;
  readonly expiresAtMs?: number;
}

/** Every node reads the whole list every few seconds. End users get tokens, not keys. */
export const MAX_KEYS = 1000;
const MAX_LIST_BYTES = 2 * MIB;
/** They are kept only so that a listing can say whose id stands in a log. */
const MAX_REVOKED = 200;
const NAME = /^[A-Za-z0-9][\w.@-]{0,63}$/;

/** It gets no higher rate and no later expiry than its maker has. */
export function newKey(wishes: KeyWishes, maker: Caller, nowMs: number): KeyRecord & { secret: string } {
  const { name, requestsPerSecond: rate, expiresAtMs } = wishes;
  checkMayManage(maker);
  if (!NAME.test(name) || isKeyId(name)) {
    refuse(
      `key name ${quote(name)} must be 1 to 64 letters, digits or ".@_-", begin with a letter or digit, and be no key's id`,
    );
  }
  if (rate !== undefined && !(Number.isSafeInteger(rate) && rate >= 1))
    refuse(`a key's rate must be a whole number of requests a second, 1 or more, not ${rate}`);
  if (expiresAtMs !== undefined && !(expiresAtMs > nowMs)) refuse("the key's expiry must lie in the future");
  const grants = checkGrants(wishes.grants);
  const restriction = restrictionOf(wishes);
  return {
    id: newAccessId("key"),
    name,
    grants,
    labels: restriction?.labels,
    filters: restriction?.filters.length ? restriction.filters.map(stringifyJson) : undefined,
    requestsPerSecond: least(rate, maker.requestsPerSecond),
    createdAtMs: Math.floor(nowMs),
    expiresAtMs: least(expiresAtMs, maker.expiresAtMs),
    secret: newSecret(),
  };
}

export function withKey(keys: readonly KeyRecord[], key: KeyRecord): KeyRecord[] {
  const active = keys.filter(({ revokedAtMs }) => revokedAtMs === undefined);
  if (active.some(({ name }) => name === key.name)) {
    throw new SeracError(
      "conflict",
      `there is already a key named ${quote(key.name)}; revoke it, or choose another name`,
    );
  }
  if (active.length >= MAX_KEYS || Buffer.byteLength(JSON.stringify([...active, key])) > MAX_LIST_BYTES) {
    refuse(
      `a store holds ${MAX_KEYS} keys, of ${MAX_LIST_BYTES / MIB} MiB in all; revoke some, or give end users tokens`,
    );
  }
  return [...keys, key];
}

/** Of several keys that have had a name, only the newest can be in force. */
export function findKey(keys: readonly KeyRecord[], idOrName: string): KeyRecord {
  const key = keys.findLast(({ id, name }) => id === idOrName || name === idOrName);
  // What was given may be a secret, pasted by mistake.
  if (!key) throw new SeracError("not_found", "no key has this id or name; list the keys to see them");
  return key;
}

export function withRevoked(keys: readonly KeyRecord[], revoked: KeyRecord): KeyRecord[] {
  const all = keys.map((key) => (key.id === revoked.id ? revoked : key));
  const gone = all.filter((key) => key.revokedAtMs !== undefined).sort((a, b) => b.revokedAtMs! - a.revokedAtMs!);
  const forgotten = new Set(gone.slice(MAX_REVOKED));
  return all.filter((key) => !forgotten.has(key));
}

/** Only who sees everything, so no key is wider than its maker. One that a token made would outlive the token's own key. */
export function checkMayManage({ grants, restriction, tokenId }: Caller): void {
  if (restriction) refuseRestricted("manage keys");
  if (tokenId !== undefined) throw new SeracError("forbidden", "a token cannot manage keys; use an admin key");
  if (!allows(grants, "admin", {})) throw new SeracError("forbidden", "only an admin of the whole server manages keys");
}

function least(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);
}
