import { join, resolve } from "node:path";
import { z } from "zod";
import { refuse } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { bearerHeaders, routeBelow } from "../endpoint/address.js";
import type { EndpointSpec } from "../endpoint/endpoint-embedder.js";
import { fingerprintOf } from "../fingerprint.js";
import { isFile } from "../model-files.js";
import { loadTokenizer, type TokenizerFiles } from "../tokenizer.js";
import {
  checkRoom,
  DIMENSION,
  MAX_TOKENS,
  NONEMPTY_TEXT,
  parseSettings,
  SHARE,
  TEXT,
  wholeNumber,
} from "./settings.js";

export interface EndpointModel extends EndpointSpec {
  readonly kind: "endpoint";
  readonly minRelevance?: number;
}

const SETTINGS = z.strictObject({
  url: NONEMPTY_TEXT,
  model: NONEMPTY_TEXT,
  dimension: DIMENSION,
  maxTokens: MAX_TOKENS,
  minRelevance: SHARE.optional(),
  apiKeyVariable: TEXT.regex(/^[A-Z_][A-Z0-9_]*$/, {
    error: "must be the name, in capitals, of the environment variable that holds the key, and not the key",
  }).optional(),
  sendDimensions: z.boolean({ error: "must be true or false" }).default(false),
  encodingFormat: z.enum(["float", "base64"], { error: 'must be "float" or "base64"' }).optional(),
  queryPrefix: TEXT.default(""),
  passagePrefix: TEXT.default(""),
  tokenizerFolder: NONEMPTY_TEXT.optional(),
  batchTexts: wholeNumber(2_048).default(128),
  batchTokens: wholeNumber(10_000_000).default(100_000),
  parallelCalls: wholeNumber(64).default(4),
  // Node's `fetch` gives up by itself after five minutes.
  timeoutSeconds: wholeNumber(300).default(60),
});

/** `base` is the folder that relative paths start from. */
export async function defineEndpointModel(
  name: string,
  json: Json,
  base: string,
  env: NodeJS.ProcessEnv,
): Promise<EndpointModel> {
  const settings = parseSettings(SETTINGS, json);
  const { model, dimension, maxTokens, apiKeyVariable, tokenizerFolder, batchTexts, batchTokens, parallelCalls } =
    settings;
  const prefixes = { query: settings.queryPrefix, passage: settings.passagePrefix };
  const files = tokenizerFolder === undefined ? undefined : await tokenizerIn(resolve(base, tokenizerFolder));
  const tokenizer = files && (await loadTokenizer(files));
  return {
    kind: "endpoint",
    name,
    minRelevance: settings.minRelevance,
    dimension,
    prefixes,
    fingerprint: fingerprintOf({ identity: [model], pooling: "remote", prefixes, dimension }),
    maxTextTokens: checkRoom(maxTokens, prefixes, tokenizer),
    windowTokens: maxTokens,
    tokenizer,
    tokenizerSource: files ? { kind: "files", ...files } : { kind: "bytes" },
    batchTexts,
    batchTokens,
    parallelCalls,
    url: routeBelow(settings.url, "/embeddings", { url: '"url"', key: '"apiKeyVariable"' }),
    headers: headersWith(apiKeyVariable, env),
    fields: {
      model,
      dimensions: settings.sendDimensions ? dimension : undefined,
      encoding_format: settings.encodingFormat,
    },
    timeoutMs: settings.timeoutSeconds * 1000,
  };
}

function headersWith(variable: string | undefined, env: NodeJS.ProcessEnv): Record<string, string> {
  if (variable === undefined) return {};
  const key = env[variable]?.trim();
  if (!key) refuse(`the environment variable ${variable} is not set; put the endpoint's key in it`);
  return bearerHeaders(key, `the key in ${variable}`);
}

async function tokenizerIn(folder: string): Promise<TokenizerFiles> {
  const files = { tokenizer: join(folder, "tokenizer.json"), tokenizerConfig: join(folder, "tokenizer_config.json") };
  for (const path of Object.values(files))
    if (!(await isFile(path))) refuse(`there is no file "${path}"; check "tokenizerFolder"`);
  return files;
}
