import { join, resolve } from "node:path";
import { z } from "zod";
import { quote, refuse, SeracError } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import type { ModelFiles } from "../catalog.js";
import { stampOf, untilChanged } from "../checked-files.js";
import type { Pooling } from "../embedder.js";
import { fingerprintOf } from "../fingerprint.js";
import type { LocalEmbedderSpec } from "../local-embedder.js";
import { isFile, sha256Of } from "../model-files.js";
import { loadTokenizer, type ModelTokenizer } from "../tokenizer.js";
import { type FolderDefaults, readFolderDefaults } from "./sentence-transformers.js";
import { checkRoom, DIMENSION, MAX_TOKENS, NONEMPTY_TEXT, parseSettings, SHARE, TEXT } from "./settings.js";

export interface FolderModel extends LocalEmbedderSpec {
  readonly kind: "folder";
  readonly minRelevance?: number;
  /** Fails if the files are no longer those that the fingerprint stands for. */
  readonly findFiles: () => Promise<ModelFiles<string>>;
}

const SETTINGS = z.strictObject({
  folder: NONEMPTY_TEXT,
  weights: NONEMPTY_TEXT.optional(),
  pooling: z.enum(["mean", "cls"], { error: 'must be "mean" or "cls"' }).optional(),
  dimension: DIMENSION.optional(),
  maxTokens: MAX_TOKENS.optional(),
  minRelevance: SHARE.optional(),
  queryPrefix: TEXT.optional(),
  passagePrefix: TEXT.optional(),
});

/** `base` is the folder that relative paths start from. */
export async function defineFolderModel(name: string, json: Json, base: string): Promise<FolderModel> {
  const settings = parseSettings(SETTINGS, json);
  const folder = resolve(base, settings.folder);
  const files = await filesIn(folder, settings.weights);
  const defaults = await readFolderDefaults(folder);
  const pooling = settings.pooling ?? poolingOf(defaults);
  const dimension = settings.dimension ?? defaults.dimension ?? unsaid("dimension");
  if (dimension !== (defaults.dimension ?? dimension)) {
    refuse(`"dimension" is ${dimension}, but the folder's files say ${defaults.dimension}; leave it out`);
  }
  const windowTokens = settings.maxTokens ?? defaults.windowTokens ?? unsaid("maxTokens");
  if (windowTokens > (defaults.positions ?? Infinity)) {
    refuse(
      `a window of ${windowTokens} tokens is more than the model's ${defaults.positions} positions; lower "maxTokens"`,
    );
  }
  const prefixes = {
    query: settings.queryPrefix ?? defaults.queryPrefix,
    passage: settings.passagePrefix ?? defaults.passagePrefix,
  };
  if (pooling === "mean" && !defaults.poolsPrefix && prefixes.query + prefixes.passage !== "") {
    refuse("it leaves the prefix out of the mean, which Serac cannot do; serve this model from an endpoint");
  }
  const tokenizer = await loadTokenizer(files);
  checkTokenizer(tokenizer, defaults);
  const maxTextTokens = checkRoom(windowTokens, prefixes, tokenizer);

  const stamp = await stampOf(files);
  const identity = await digestsOf(files);
  const fingerprint = fingerprintOf({ identity, pooling, prefixes, dimension });
  const findFiles = untilChanged(() => ifStill(identity, files), { files, stamp });
  const traits = { name, dimension, fingerprint, maxTextTokens, pooling, prefixes, windowTokens };
  return { kind: "folder", ...traits, minRelevance: settings.minRelevance, findFiles };
}

function unsaid(setting: string): never {
  return refuse(`"${setting}" is missing, and the folder's files do not say; take it from the model's card`);
}

async function filesIn(folder: string, weights: string | undefined): Promise<ModelFiles<string>> {
  const usual = (await isFile(join(folder, "model.onnx"))) ? "model.onnx" : "onnx/model.onnx";
  const files = {
    tokenizer: join(folder, "tokenizer.json"),
    tokenizerConfig: join(folder, "tokenizer_config.json"),
    weights: resolve(folder, weights ?? usual),
  };
  for (const path of Object.values(files)) {
    if (await isFile(path)) continue;
    refuse(
      `there is no file "${path}"; the folder needs tokenizer.json, tokenizer_config.json and the weights in ONNX format`,
    );
  }
  return files;
}

function poolingOf({ poolings }: FolderDefaults): Pooling {
  const [only, ...others] = poolings;
  if (only === undefined) return unsaid("pooling");
  if (others.length === 0 && (only === "mean" || only === "cls")) return only;
  return refuse(
    `it pools by ${poolings.map(quote).join(" and ")}, and Serac only by "mean" or "cls"; serve this model from an endpoint`,
  );
}

function checkTokenizer(tokenizer: ModelTokenizer, { lowersCase }: FolderDefaults): void {
  const idsOf = (text: string): number[] => tokenizer.encode(text).ids;
  if (idsOf("").length !== 2) {
    refuse(
      "its tokenizer does not put a text between an opening and a closing token; serve this model from an endpoint",
    );
  }
  if (lowersCase && idsOf("The").join() !== idsOf("the").join()) {
    refuse("it needs texts in lower case, which its tokenizer does not see to; serve this model from an endpoint");
  }
}

async function digestsOf({ tokenizer, weights }: ModelFiles<string>): Promise<string[]> {
  const digests = [await sha256Of(tokenizer), await sha256Of(weights)];
  // Exporters put the tensors of a large model beside its graph, under one of these names.
  for (const path of [`${weights}_data`, `${weights}.data`]) if (await isFile(path)) digests.push(await sha256Of(path));
  return digests;
}

async function ifStill(identity: readonly string[], files: ModelFiles<string>): Promise<ModelFiles<string>> {
  const now = await digestsOf(files).catch(() => []);
  if (now.join() === identity.join()) return files;
  throw new SeracError(
    "unavailable",
    `"${files.weights}" or its tokenizer has been changed or deleted since Serac started; put it back, or restart Serac`,
  );
}
