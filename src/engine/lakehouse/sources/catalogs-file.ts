// The file in which an operator defines other catalogs. Requests can only name these, so no caller chooses a URL.
import { z } from "zod";
import { messageOf, quote, refuse, SeracError } from "../../../base/errors.js";
import { isJsonObject, type Json } from "../../../base/json.js";
import { NONEMPTY_TEXT, parseSettings, readJsonFile, TEXT, wholeNumber } from "../../../models/defined/settings.js";
import type { CatalogAuth, CatalogDefinition } from "../../../tables/remote/definition.js";

const NAME = /^[A-Za-z0-9][\w.-]{0,99}$/;
const VARIABLE = TEXT.regex(/^[A-Z_][A-Z0-9_]*$/, {
  error: "must be the name, in capitals, of the environment variable that holds the secret, and not the secret",
});
const SECTION = z.custom<Json>(isJsonObject, { error: "must be an object" }).optional();

const FILE = z.strictObject({ catalogs: z.custom<Json>() });
const CATALOG = z.strictObject({
  url: NONEMPTY_TEXT,
  warehouse: NONEMPTY_TEXT.optional(),
  prefix: NONEMPTY_TEXT.optional(),
  tokenVariable: VARIABLE.optional(),
  oauth2: SECTION,
  sigv4: SECTION,
  s3: SECTION,
  // Node's `fetch` gives up by itself after five minutes.
  timeoutSeconds: wholeNumber(300).default(30),
});
const OAUTH2 = z.strictObject({
  clientId: NONEMPTY_TEXT,
  clientSecretVariable: VARIABLE,
  tokenUrl: NONEMPTY_TEXT.optional(),
  scope: NONEMPTY_TEXT.default("catalog"),
});
const AWS_NAME = TEXT.regex(/^[a-z0-9-]+$/, { error: "must be in lower-case letters, digits and hyphens" });
const SIGV4 = z.strictObject({ service: AWS_NAME, region: AWS_NAME });
const S3 = z.strictObject({
  endpoint: NONEMPTY_TEXT.optional(),
  region: NONEMPTY_TEXT.optional(),
  accessKeyVariable: VARIABLE.optional(),
  secretKeyVariable: VARIABLE.optional(),
});

/** Checks all that can be checked without asking a catalog. */
export async function readCatalogsFile(path: string, env = process.env): Promise<CatalogDefinition[]> {
  const content = await readJsonFile(path);
  const { catalogs } = within(`the catalogs file "${path}"`, () => {
    const { catalogs } = parseSettings(FILE, content);
    if (!isJsonObject(catalogs)) refuse(`"catalogs" must be an object that maps each catalog's name to its settings`);
    return { catalogs };
  });
  return Object.entries(catalogs).map(([name, settings]) =>
    within(`catalog ${quote(name)} in "${path}"`, () => define(name, settings, env)),
  );
}

function within<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new SeracError("invalid", `${place}: ${messageOf(cause)}`, { cause });
  }
}

function define(name: string, json: Json, env: NodeJS.ProcessEnv): CatalogDefinition {
  if (!NAME.test(name)) {
    refuse("a name has up to 100 letters, digits, dots, hyphens and underscores, and begins with a letter or digit");
  }
  const settings = parseSettings(CATALOG, json);
  const base = checkUrl("url", settings.url);
  if (base.search || base.hash) refuse(`"url" must not hold a query; a warehouse goes into "warehouse"`);
  const url = base.origin + base.pathname.replace(/(?:\/v1(?:\/config)?)?\/*$/, "");
  return {
    name,
    url,
    warehouse: settings.warehouse,
    prefix: settings.prefix,
    auth: authOf(settings, url, env),
    s3: within('in "s3"', () => s3Of(settings.s3 ?? {}, env)),
    timeoutMs: settings.timeoutSeconds * 1000,
  };
}

function authOf(settings: z.output<typeof CATALOG>, url: string, env: NodeJS.ProcessEnv): CatalogAuth {
  const { tokenVariable, oauth2, sigv4 } = settings;
  if ([tokenVariable, oauth2, sigv4].filter(Boolean).length > 1) {
    refuse(`give only one of "tokenVariable", "oauth2" and "sigv4"`);
  }
  if (tokenVariable) {
    const token = secretIn(tokenVariable, env).replace(/^Bearer +/i, "");
    if (/^[!-~]+$/.test(token)) return { kind: "bearer", token };
    refuse(`the token in ${tokenVariable} has a blank or a character outside ASCII; copy it again`);
  }
  if (sigv4) return within('in "sigv4"', () => ({ kind: "sigv4", ...parseSettings(SIGV4, sigv4) }));
  if (!oauth2) return { kind: "none" };
  return within('in "oauth2"', () => {
    const { clientSecretVariable, tokenUrl = `${url}/v1/oauth/tokens`, ...client } = parseSettings(OAUTH2, oauth2);
    const clientSecret = secretIn(clientSecretVariable, env);
    return { kind: "oauth2", ...client, clientSecret, tokenUrl: checkUrl("tokenUrl", tokenUrl).href };
  });
}

function s3Of(json: Json, env: NodeJS.ProcessEnv): CatalogDefinition["s3"] {
  const { accessKeyVariable, secretKeyVariable, ...settings } = parseSettings(S3, json);
  const place = { ...settings, endpoint: settings.endpoint && checkUrl("endpoint", settings.endpoint).href };
  if (!accessKeyVariable && !secretKeyVariable) return place;
  if (!accessKeyVariable || !secretKeyVariable) refuse(`"accessKeyVariable" and "secretKeyVariable" go together`);
  const [accessKeyId, secretAccessKey] = [secretIn(accessKeyVariable, env), secretIn(secretKeyVariable, env)];
  return { ...place, credentials: { accessKeyId, secretAccessKey } };
}

function checkUrl(setting: string, text: string): URL {
  const url = /^\s*https?:\/\//i.test(text) ? URL.parse(text) : null;
  if (!url) refuse(`"${setting}" must be a URL that begins with https:// or http://`);
  if (url.username || url.password) refuse(`"${setting}" must not hold a user name or password`);
  return url;
}

function secretIn(variable: string, env: NodeJS.ProcessEnv): string {
  return env[variable]?.trim() || refuse(`the environment variable ${variable} is not set; put the secret in it`);
}
