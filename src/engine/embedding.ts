import { quote, refuse, SeracError } from "../base/errors.js";
import type { Embedder } from "../models/embedder.js";
import { DEFAULT_MODEL, type Models } from "../models/models.js";
import type { IndexDefinition, IndexName } from "../vectors/root.js";

export type ModelSource = Pick<Models, "embedder" | "reranker" | "chat" | "minRelevance" | "close">;

/** What an index records of the model that makes its vectors. */
export function modelDefinition(embedder: Embedder): Pick<IndexDefinition, "dimension" | "model" | "modelFingerprint"> {
  return { dimension: embedder.dimension, model: embedder.model, modelFingerprint: embedder.fingerprint };
}

export function isModelOf({ dimension, modelFingerprint }: IndexDefinition, embedder: Embedder): boolean {
  return embedder.dimension === dimension && (modelFingerprint ?? embedder.fingerprint) === embedder.fingerprint;
}

/** An index that names no model gets the default one, if the dimensions agree. */
export function hasEmbedder(models: ModelSource, { model, dimension }: IndexDefinition): boolean {
  return model !== undefined || models.embedder(DEFAULT_MODEL).dimension === dimension;
}

export function embedderFor(models: ModelSource, name: IndexName, definition: IndexDefinition): Embedder {
  const { model = DEFAULT_MODEL, dimension } = definition;
  const embedder = models.embedder(model);
  if (isModelOf(definition, embedder)) return embedder;
  refuse(
    definition.model === undefined
      ? `index ${quote(name.index)} has ${dimension} dimensions and model ${quote(model)} makes ${embedder.dimension}; give vectors, not text`
      : `model ${quote(model)} is not defined as it was when index ${quote(name.index)} was made, so its vectors would not match; restore that definition, or build the index again`,
  );
}

/** Text was embedded for an index as `before` defines it, which may since have switched to another model. */
export function checkSameModel(name: IndexName, now: IndexDefinition, before: IndexDefinition): void {
  if (now.model === before.model && now.modelFingerprint === before.modelFingerprint) return;
  throw new SeracError("unavailable", `index ${quote(name.index)} has just changed its model; try again`);
}

export function modelWarnings({ index }: IndexName, { model }: IndexDefinition): string[] {
  if (model !== undefined) return [];
  return [
    `index ${quote(index)} names no model, so ${DEFAULT_MODEL} was assumed; ` +
      "if another model made its vectors, distances to them mean nothing",
  ];
}
