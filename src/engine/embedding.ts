import { quote, SeracError } from "../base/errors.js";
import type { Embedder } from "../models/embedder.js";
import { DEFAULT_MODEL, type Models } from "../models/models.js";
import type { IndexDefinition, IndexName } from "../vectors/root.js";

export type ModelSource = Pick<Models, "embedder" | "reranker" | "close">;

/** An index that names no model gets the default one, if the dimensions agree. */
export function findEmbedder(
  models: ModelSource,
  { model = DEFAULT_MODEL, dimension }: IndexDefinition,
): Embedder | undefined {
  const embedder = models.embedder(model);
  return embedder.dimension === dimension ? embedder : undefined;
}

export function embedderFor(models: ModelSource, name: IndexName, definition: IndexDefinition): Embedder {
  const embedder = findEmbedder(models, definition);
  if (embedder) return embedder;
  const { model = DEFAULT_MODEL, dimension } = definition;
  throw new SeracError(
    "invalid",
    `index ${quote(name.index)} has ${dimension} dimensions and model ${quote(model)} makes ${models.embedder(model).dimension}; give vectors, not text`,
  );
}

export function modelWarnings({ index }: IndexName, { model }: IndexDefinition): string[] {
  if (model !== undefined) return [];
  return [
    `index ${quote(index)} names no model, so ${DEFAULT_MODEL} was assumed; ` +
      "if another model made its vectors, distances to them mean nothing",
  ];
}
