import type { Caller } from "../access/caller.js";
import { bearerOf, type Credentials } from "../access/credentials.js";
import type { KeyRecord } from "../access/key-file.js";
import type { Keyring } from "../access/keyring.js";
import { restrictionOfKey } from "../access/known-keys.js";
import { isJsonObject } from "../base/json.js";
import { withoutAbsent } from "../base/without-absent.js";
import type { AccessOperations, Allowance, CallerDescription, KeyDescription, Secrets } from "./access-operations.js";
import { isoTimeMs } from "./iso-time.js";

export function accessOperations(keys: Keyring, caller: Caller): AccessOperations {
  return {
    async createKey({ filter, expires, ...wishes }) {
      const expiresAtMs = expires === undefined ? undefined : isoTimeMs("expires", expires);
      const key = await keys.create({ ...wishes, filters: filter && [filter], expiresAtMs }, caller);
      return { ...describeKey(key), ...secretsOf({ accessKeyId: key.id, secretAccessKey: key.secret }) };
    },
    listKeys: async () => ({ keys: (await keys.list(caller)).map(describeKey) }),
    revokeKey: async ({ key }) => describeKey(await keys.revoke(key, caller)),
    async createToken({ filter, ...wishes }) {
      const token = keys.mint(caller, { ...wishes, filters: filter && [filter] });
      return { ...describeCaller(token.caller), ...secretsOf(token) };
    },
    whoAmI: async () => describeCaller(caller),
  };
}

function secretsOf({ accessKeyId, secretAccessKey, sessionToken }: Credentials): Secrets {
  const credentials = withoutAbsent({ accessKeyId, secretAccessKey, sessionToken });
  return { apiKey: bearerOf(credentials), credentials };
}

function describeKey(key: KeyRecord): KeyDescription {
  return withoutAbsent({
    id: key.id,
    name: key.name,
    ...allowanceOf({ ...key, restriction: restrictionOfKey(key) }),
    created: new Date(key.createdAtMs).toISOString(),
    revoked: textOf(key.revokedAtMs),
    sealed: key.sealedSecret !== undefined,
  });
}

function describeCaller(caller: Caller): CallerDescription {
  const { keyId, keyName, tokenId, subject } = caller;
  return withoutAbsent({ keyId, keyName, tokenId, subject, ...allowanceOf(caller) });
}

function allowanceOf({ grants, restriction, requestsPerSecond, expiresAtMs }: Caller): Allowance {
  const filters = restriction?.filters.length ? restriction.filters.filter(isJsonObject) : undefined;
  return { grants, labels: restriction?.labels, filters, requestsPerSecond, expires: textOf(expiresAtMs) };
}

function textOf(timeMs: number | undefined): string | undefined {
  return timeMs === undefined ? undefined : new Date(timeMs).toISOString();
}
