import { bearerOf, type Credentials } from "../../src/access/credentials.js";
import type { KeyWishes } from "../../src/access/key-changes.js";
import type { Engine } from "../../src/engine/engine.js";

let made = 0;

/** The forms in which clients take a key or a token: `credentials` for an AWS SDK, `headers` for `fetch`. */
export function formsOf({ accessKeyId, secretAccessKey, sessionToken }: Credentials) {
  const credentials = { accessKeyId, secretAccessKey, ...(sessionToken && { sessionToken }) };
  const apiKey = bearerOf(credentials);
  return { id: accessKeyId, credentials, apiKey, headers: { authorization: `Bearer ${apiKey}` } };
}

/** A key in the engine's store, by default an admin's. From then on, that engine's server demands keys. */
export async function testKey(engine: Engine, wishes: Partial<KeyWishes> = {}) {
  const { id, name, secret } = await engine.keys.create({
    name: `key-${++made}`,
    grants: [{ right: "admin" }],
    ...wishes,
  });
  return { name, ...formsOf({ accessKeyId: id, secretAccessKey: secret }) };
}
