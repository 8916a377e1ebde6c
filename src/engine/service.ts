import { hasCode, quote, SeracError } from "../base/errors.js";
import { DEFAULT_MODEL } from "../models/models.js";
import { parseJsonFilter } from "../query/json-filter.js";
import type { Hit } from "../query/search.js";
import { checkCount, checkDefinition, checkName, checkPuts } from "../vectors/check-input.js";
import { valueOf } from "../vectors/columns.js";
import { LIMITS } from "../vectors/limits.js";
import type { IndexDefinition, IndexName } from "../vectors/root.js";
import type { Metadata, RowInput } from "../vectors/row.js";
import type { Engine } from "./engine.js";
import {
  type CreateIndexRequest,
  DEFAULT_TEXT_FIELD,
  DEFAULT_TOP_K,
  type Operations,
  type OptimizeRequest,
  type QueryHit,
  type QueryReply,
  type QueryRequest,
  type StatusReply,
  type UpsertReply,
  type UpsertRequest,
  type UpsertRow,
} from "./operations.js";

/** Serac's own API on an engine in this process. */
export class Service implements Operations {
  constructor(private readonly engine: Engine) {}

  async query({ bucket, index, text, vector, filter, topK = DEFAULT_TOP_K }: QueryRequest): Promise<QueryReply> {
    const name = { bucket, index };
    const request = { filter, topK, returnMetadata: true };
    if (vector !== undefined) {
      if (text !== undefined) refuse('a query takes "text" or "vector", not both');
      const { hits, definition } = await this.engine.search(name, { ...request, vector });
      return { hits: hits.map((hit) => toQueryHit(hit, definition)) };
    }
    if (text === undefined) refuse('a query needs "text" or "vector"');
    if (text.trim() === "") refuse("the query's text is empty; say what to search for");
    // The search checks these too, but only after the text is embedded, which may take a download.
    checkCount("topK", topK, LIMITS.topK);
    if (filter !== undefined) parseJsonFilter(filter);

    const { hits, definition, truncated } = await this.engine.searchText(name, { ...request, text });
    const warnings = modelWarnings(name, definition);
    if (truncated) warnings.push("the query's text outran the model's window, so only its beginning was searched for");
    return { hits: hits.map((hit) => toQueryHit(hit, definition)), ...(warnings.length > 0 && { warnings }) };
  }

  async createIndex({ bucket, index, ...request }: CreateIndexRequest): Promise<StatusReply> {
    // Checked before the bucket is made, so that a refusal leaves nothing behind.
    checkName("index", index);
    const definition = this.definitionOf(request);
    checkDefinition(definition);
    await this.engine.buckets.create(bucket).catch((error: unknown) => {
      if (!hasCode(error, "conflict")) throw error;
    });
    await this.engine.indexes.create({ bucket, index }, definition);
    return this.status({ bucket, index });
  }

  async status({ bucket, index }: IndexName): Promise<StatusReply> {
    const { definition, rows, unflushedChanges, segments, table } = await this.engine.status({ bucket, index });
    const { dimension, metric, model, textField } = definition;
    return { bucket, index, dimension, metric, model, textField, rows, unflushedChanges, segments, table };
  }

  async upsert({ bucket, index, rows }: UpsertRequest): Promise<UpsertReply> {
    const name = { bucket, index };
    checkCount("the number of rows", rows.length, LIMITS.rowsPerWrite);
    const { definition } = await this.engine.indexes.get(name);
    const standIn = new Float32Array(definition.dimension).fill(1);
    const puts = rows.map((row): RowInput => {
      return { key: row.key, vector: row.vector ?? standIn, metadata: metadataOf(row, definition) };
    });
    const toEmbed = rows.flatMap(({ text, vector }, at) => (vector === undefined ? { at, text: text! } : []));
    if (toEmbed.length === 0) {
      await this.engine.put(name, puts);
      return { upserted: rows.length, truncated: 0 };
    }

    const embedder = this.engine.embedderFor(name, definition);
    // Embedding is the slow part, so a batch that would be refused is refused first.
    checkPuts(puts, index, definition);
    const texts = toEmbed.map(({ text }) => text);
    const { vectors, truncated } = await embedder.embed(texts, "passage");
    toEmbed.forEach(({ at }, i) => (puts[at] = { ...puts[at]!, vector: vectors[i]! }));
    await this.engine.put(name, puts);
    const warnings = modelWarnings(name, definition);
    return { upserted: rows.length, truncated, ...(warnings.length > 0 && { warnings }) };
  }

  async flush({ bucket, index }: IndexName): Promise<StatusReply> {
    await this.engine.flush({ bucket, index });
    return this.status({ bucket, index });
  }

  async optimize({ bucket, index, merge }: OptimizeRequest): Promise<StatusReply> {
    await this.engine.optimize({ bucket, index }, merge);
    return this.status({ bucket, index });
  }

  private definitionOf(request: Omit<CreateIndexRequest, keyof IndexName>): IndexDefinition {
    const { dimension, textField, metric = "cosine" } = request;
    if (textField === "") refuse("the name of the text field must not be empty");
    if (request.model === undefined && dimension !== undefined) {
      return { dimension, metric, nonFilterableFields: [], textField };
    }
    const { model, dimension: made } = this.engine.models.embedder(request.model ?? DEFAULT_MODEL);
    if (dimension !== undefined && dimension !== made) {
      refuse(`model ${quote(model)} makes ${made} dimensions, not ${dimension}; leave out one of the two`);
    }
    return { dimension: made, metric, nonFilterableFields: [], model, textField: textField ?? DEFAULT_TEXT_FIELD };
  }
}

function refuse(message: string): never {
  throw new SeracError("invalid", message);
}

function toQueryHit({ key, distance, metadata = {} }: Hit, { textField }: IndexDefinition): QueryHit {
  const text = textField === undefined ? undefined : valueOf(metadata, textField);
  return { key, distance, ...(typeof text === "string" && { text }), metadata };
}

function metadataOf(row: UpsertRow, { textField = DEFAULT_TEXT_FIELD }: IndexDefinition): Metadata | undefined {
  const { key, text, vector, metadata } = row;
  if (vector === undefined && !text?.trim())
    refuse(`row ${quote(key)} needs a "vector", or a "text" that is not empty`);
  if (text === undefined) return metadata;
  if ((valueOf(metadata, textField) ?? text) !== text) {
    refuse(`row ${quote(key)} has one text in "text" and another in metadata field ${quote(textField)}; give only one`);
  }
  return { ...metadata, [textField]: text };
}

function modelWarnings({ index }: IndexName, { model }: IndexDefinition): string[] {
  if (model !== undefined) return [];
  return [
    `index ${quote(index)} names no model, so ${DEFAULT_MODEL} was assumed; ` +
      "if another model made its vectors, distances to them mean nothing",
  ];
}
