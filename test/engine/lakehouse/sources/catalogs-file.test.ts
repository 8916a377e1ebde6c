import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readCatalogsFile } from "../../../../src/engine/lakehouse/sources/catalogs-file.js";
import { testFolder } from "../../../support/engines.js";

const SECRET = "hunter2-do-not-show";
const ENV = { TOKEN: `Bearer ${SECRET}\n`, SECRET, KEY: "key", BROKEN: `${SECRET} é` };
const url = "https://catalog.example/api";

function read(content: unknown): ReturnType<typeof readCatalogsFile> {
  const path = join(testFolder(), "catalogs.json");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return readCatalogsFile(path, ENV);
}

it("takes secrets from the environment, and a URL with or without its version", async () => {
  const catalogs = {
    plain: { url: `${url}/v1/` },
    bearer: { url, warehouse: "w", tokenVariable: "TOKEN", timeoutSeconds: 5 },
    polaris: { url: `${url}/`, oauth2: { clientId: "serac", clientSecretVariable: "SECRET" } },
    glue: { url, sigv4: { service: "glue", region: "eu-west-1" } },
    minio: { url, s3: { endpoint: "http://minio:9000", accessKeyVariable: "KEY", secretKeyVariable: "SECRET" } },
  };
  expect(await read(`\uFEFF${JSON.stringify({ catalogs })}\r\n`)).toMatchObject([
    { name: "plain", url, auth: { kind: "none" }, timeoutMs: 30_000 },
    { warehouse: "w", auth: { kind: "bearer", token: SECRET }, timeoutMs: 5000 },
    { url, auth: { kind: "oauth2", tokenUrl: `${url}/v1/oauth/tokens`, clientSecret: SECRET, scope: "catalog" } },
    { auth: { kind: "sigv4", service: "glue", region: "eu-west-1" } },
    { s3: { endpoint: "http://minio:9000/", credentials: { accessKeyId: "key", secretAccessKey: SECRET } } },
  ]);
});

it.each<[object, string]>([
  [{}, '"url" is missing'],
  [{ uri: url }, 'no setting "uri"; the nearest name is "url"'],
  [{ url: "catalog.example:8181" }, "begins with https:// or http://"],
  [{ url: `https://me:${SECRET}@catalog.example` }, "must not hold a user name or password"],
  [{ url: `${url}?warehouse=w` }, "must not hold a query"],
  [{ url, token: SECRET }, 'no setting "token"'],
  [{ url, tokenVariable: SECRET }, "and not the secret"],
  [{ url, tokenVariable: "UNSET" }, "UNSET is not set"],
  [{ url, tokenVariable: "BROKEN" }, "has a blank"],
  [{ url, tokenVariable: "TOKEN", sigv4: { service: "glue", region: "r" } }, "give only one of"],
  [{ url, oauth2: { clientId: "a", clientSecret: SECRET } }, 'in "oauth2": there is no setting "clientSecret"'],
  [{ url, s3: { accessKeyVariable: "KEY" } }, "go together"],
])("names a wrong setting and its catalog, and no secret (%#)", async (settings, problem) => {
  const message = await read({ catalogs: { prod: settings } }).then(String, String);
  expect(message).toContain('catalog "prod" in "');
  expect(message).toContain(problem);
  expect(message).not.toContain(SECRET);
});

it("refuses a file of another shape, and a name that a command line could not give", async () => {
  await expect(read({ catalogs: [] })).rejects.toThrow('"catalogs" must be an object');
  await expect(read("{,}")).rejects.toThrow("is not valid JSON");
  await expect(read({ catalogs: { "a:b": { url } } })).rejects.toThrow("a name has up to 100");
});
