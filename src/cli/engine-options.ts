import { refuse } from "../base/errors.js";
import type { EngineOptions } from "../engine/open-engine.js";
import type { StoreFlags } from "./flags.js";
import { masterKeyOf } from "./master-key.js";
import type { Reporter } from "./reporter.js";

export function engineOptionsOf(flags: StoreFlags, reporter: Pick<Reporter, "download" | "notice">): EngineOptions {
  return {
    store: flags.store,
    s3: s3OptionsOf(flags),
    cacheFolder: flags.cacheFolder,
    diskCacheBytes: flags.diskCacheSize,
    memoryBytes: flags.memoryBudget,
    openIndexes: flags.openIndexes,
    modelFolder: flags.modelFolder,
    // An empty variable counts as unset.
    modelsFile: flags.models || undefined,
    chat: chatOf(flags),
    catalogsFile: flags.catalogs || undefined,
    allowedLocations: flags.allowLocation,
    masterKey: masterKeyOf(flags),
    onModelProgress: (progress) => reporter.download(progress),
    onNotice: (message) => reporter.notice(message),
  };
}

export function s3OptionsOf({
  s3Endpoint: endpoint,
  s3Encryption: algorithm,
  s3KmsKey,
}: StoreFlags): EngineOptions["s3"] {
  const kmsKey = s3KmsKey || undefined;
  if (kmsKey !== undefined && algorithm !== "aws:kms") refuse("--s3-kms-key needs --s3-encryption aws:kms");
  return { endpoint, ...(algorithm && { encryption: { algorithm, kmsKey } }) };
}

function chatOf({ chatUrl: url, chatModel: model, chatTimeout }: StoreFlags): EngineOptions["chat"] {
  if (url === undefined) return undefined;
  return { url, model, apiKey: process.env.SERAC_CHAT_API_KEY, timeoutMs: chatTimeout && chatTimeout * 1000 };
}
