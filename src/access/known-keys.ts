import { LRUCache } from "lru-cache";
import { parseJson } from "../base/json.js";
import { withoutAbsent } from "../base/without-absent.js";
import type { Restriction } from "../query/restriction.js";
import type { Caller } from "./caller.js";
import { isTokenId } from "./credentials.js";
import type { KeyRecord } from "./key-file.js";
import { type ActiveKey, callerOfToken, keyIdOfToken, secretOfToken } from "./tokens.js";

/** Whom a request claims to come from. */
export interface Identity {
  readonly keyId: string;
  readonly secret: string;
  /** Only to be called once the request has proven that it knows the secret. It may have expired. */
  caller(): Caller;
}

const REMEMBERED_TOKENS = 1024;
const MAX_REMEMBERED_LENGTH = 4096;

export function restrictionOfKey({ labels, filters = [] }: KeyRecord): Restriction | undefined {
  return labels || filters.length > 0 ? { ...(labels && { labels }), filters: filters.map(parseJson) } : undefined;
}

/** One revision of the list of keys, with the secrets opened. */
export class KnownKeys {
  private readonly keys = new Map<string, ActiveKey>();
  private readonly revoked = new Set<string>();
  /** Proven tokens. What is worked out for a caller is kept by the identity of its object. */
  private readonly tokens = new LRUCache<string, Identity>({ max: REMEMBERED_TOKENS });

  constructor(records: readonly KeyRecord[], secretOf: (record: KeyRecord) => string | undefined) {
    for (const record of records) {
      const { id, name, grants, requestsPerSecond, expiresAtMs } = record;
      const secret = secretOf(record);
      const restriction = restrictionOfKey(record);
      const caller = withoutAbsent({ keyId: id, keyName: name, grants, restriction, requestsPerSecond, expiresAtMs });
      if (secret === undefined) this.revoked.add(id);
      else this.keys.set(id, { id, secret, caller });
    }
  }

  /** Whether a newer revision could say no more of this key. */
  knows(keyId: string): boolean {
    return this.keys.has(keyId) || this.revoked.has(keyId);
  }

  key(keyId: string): ActiveKey | undefined {
    return this.keys.get(keyId);
  }

  identify(accessKeyId: string, sessionToken: string | undefined): Identity | undefined {
    if (sessionToken !== undefined) return this.identifyToken(accessKeyId, sessionToken);
    const key = this.keys.get(accessKeyId);
    return key && { keyId: key.id, secret: key.secret, caller: () => key.caller };
  }

  private identifyToken(tokenId: string, sessionToken: string): Identity | undefined {
    const key = this.keys.get(keyIdOfToken(sessionToken));
    if (!key || !isTokenId(tokenId)) return undefined;
    const name = tokenId + sessionToken;
    const remembered = this.tokens.get(name);
    if (remembered) return remembered;
    const claimed = { keyId: key.id, secret: secretOfToken(key.secret, tokenId, sessionToken) };
    const prove = (): Caller => {
      const caller = callerOfToken(key, tokenId, sessionToken);
      if (name.length <= MAX_REMEMBERED_LENGTH) this.tokens.set(name, { ...claimed, caller: () => caller });
      return caller;
    };
    return { ...claimed, caller: prove };
  }
}
