import { quote, SeracError } from "../base/errors.js";
import type { IndexInfo } from "../vectors/catalog/indexes.js";
import { checkPuts } from "../vectors/check-input.js";
import { valueOf } from "../vectors/columns.js";
import { textFieldOf } from "../vectors/root.js";
import type { Metadata, RowInput } from "../vectors/row.js";
import { embedderFor, type ModelSource, modelWarnings } from "./embedding.js";
import { refuseIfLinked } from "./lakehouse/links/guard.js";
import { DEFAULT_TEXT_FIELD, type UpsertRow } from "./operations.js";

export interface EmbeddedRows {
  readonly puts: readonly RowInput[];
  readonly truncated: number;
  readonly warnings: readonly string[];
}

/** Puts each row's text into its metadata, and embeds it unless the row has a vector. */
export async function embedRows(
  models: ModelSource,
  index: IndexInfo,
  rows: readonly UpsertRow[],
): Promise<EmbeddedRows> {
  refuseIfLinked(index);
  const { definition } = index;
  const standIn = new Float32Array(definition.dimension).fill(1);
  const puts = rows.map((row): RowInput => {
    return { key: row.key, vector: row.vector ?? standIn, metadata: metadataOf(row, textFieldOf(index)) };
  });
  const toEmbed = rows.flatMap(({ text, vector }, at) => (vector === undefined ? { at, text: text! } : []));
  if (toEmbed.length === 0) return { puts, truncated: 0, warnings: [] };

  const embedder = embedderFor(models, index, definition);
  // Embedding is the slow part, so a batch that would be refused is refused first.
  checkPuts(puts, index.index, definition);
  const texts = toEmbed.map(({ text }) => text);
  const { vectors, truncated } = await embedder.embed(texts, "passage");
  toEmbed.forEach(({ at }, i) => (puts[at] = { ...puts[at]!, vector: vectors[i]! }));
  return { puts, truncated, warnings: modelWarnings(index, definition) };
}

function metadataOf(row: UpsertRow, textField = DEFAULT_TEXT_FIELD): Metadata | undefined {
  const { key, text, vector, metadata } = row;
  const refuse = (problem: string): never => {
    throw new SeracError("invalid", `row ${quote(key)} ${problem}`);
  };
  if (vector === undefined && !text?.trim()) refuse('needs a "vector", or a "text" that is not empty');
  if (text === undefined) return metadata;
  if ((valueOf(metadata, textField) ?? text) !== text)
    refuse(`has one text in "text" and another in metadata field ${quote(textField)}; give only one`);
  return { ...metadata, [textField]: text };
}
