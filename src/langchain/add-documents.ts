// Any number of documents to upserts that stay within Serac's limits.
import type { DocumentInterface } from "@langchain/core/documents";
import type { EmbeddingsInterface } from "@langchain/core/embeddings";
import { quote, refuse } from "../base/errors.js";
import { stringifyJson } from "../base/json.js";
import type { UpsertRow } from "../engine/operations.js";
import type { CallOptions } from "../engine/rag-operations.js";
import { batchesOf } from "./batches.js";
import type { IndexFacts, IndexHandle } from "./index-handle.js";
import { type CheckedMetadata, checkMetadata, toRowMetadata } from "./metadata.js";
import { untilAborted } from "./signals.js";

export interface AddOptions extends CallOptions {
  /** One for each document. Where there is none, it is the document's own `id`, or else a new UUID. */
  readonly ids?: readonly (string | undefined)[];
}

/** With neither, the server embeds. */
export interface VectorSource {
  readonly vectors?: readonly (readonly number[])[];
  readonly embeddings?: EmbeddingsInterface;
}

interface Entry {
  readonly key: string;
  readonly text: string;
  readonly metadata: CheckedMetadata;
  readonly vector?: readonly number[];
}

/** Serac's limits on one row, which are known here so that no batch is stored before a later one is refused. */
export const ROW_LIMITS = { keyBytes: 4096, metadataBytes: 2 ** 20 } as const;
/** The longest that a number and its comma can be in JSON. */
const NUMBER_BYTES = 26;

const utf8Length = (text: string): number => new TextEncoder().encode(text).length;

export async function addDocuments(
  index: IndexHandle,
  documents: readonly DocumentInterface[],
  source: VectorSource,
  { ids, signal }: AddOptions = {},
): Promise<string[]> {
  if (ids && ids.length !== documents.length) refuse(`there are ${ids.length} ids for ${documents.length} documents`);
  if (source.vectors) checkVectors(source.vectors, documents.length);
  const entries = documents.map((document, at) => toEntry(document, at, ids?.[at], source));
  // Serac refuses a key twice in one write. As between two calls, the last one wins.
  const latest = new Map(entries.map((entry) => [entry.key, entry]));
  for (const batch of batchesOf(latest.values())) {
    const ready = source.embeddings ? await embed(batch, source.embeddings, signal) : batch;
    await index.write((facts) => upsert(index, ready, facts, signal), ready[0]!.vector?.length, signal);
  }
  return entries.map(({ key }) => key);
}

function toEntry(document: DocumentInterface, at: number, id: string | undefined, source: VectorSource): Entry {
  const { pageContent: text } = document;
  const key: unknown = id ?? document.id ?? crypto.randomUUID();
  if (typeof key !== "string" || key === "" || !key.isWellFormed() || utf8Length(key) > ROW_LIMITS.keyBytes)
    refuse(`the id of document ${at} must be a string of 1 to ${ROW_LIMITS.keyBytes} bytes, not ${quote(String(key))}`);
  if (typeof text !== "string") refuse(`document ${at} has no pageContent`);
  if (!source.vectors && !source.embeddings && text.trim() === "")
    refuse(`document ${at} has an empty pageContent, which Serac's model cannot embed; leave it out`);
  const metadata = checkMetadata(document.metadata, `documents[${at}].metadata`);
  const bytes = utf8Length(stringifyJson([text, metadata.fields]));
  if (bytes > ROW_LIMITS.metadataBytes)
    refuse(
      `document ${at} has ${bytes} bytes with its metadata; the limit is ${ROW_LIMITS.metadataBytes}, so split it`,
    );
  return { key, text, metadata, vector: source.vectors?.[at] };
}

function checkVectors(vectors: readonly (readonly number[])[], count: number): void {
  if (vectors.length !== count) refuse(`there are ${vectors.length} vectors for ${count} documents`);
  const dimension = vectors[0]?.length;
  vectors.forEach((vector, at) => {
    if (vector.length !== dimension) refuse(`vector ${at} has ${vector.length} dimensions, and the first ${dimension}`);
    if (!vector.every(Number.isFinite)) refuse(`vector ${at} holds a value that is no finite number`);
  });
}

async function embed(batch: Entry[], embeddings: EmbeddingsInterface, signal?: AbortSignal): Promise<Entry[]> {
  const vectors = await untilAborted(() => embeddings.embedDocuments(batch.map(({ text }) => text)), signal);
  checkVectors(vectors, batch.length);
  return batch.map((entry, at) => ({ ...entry, vector: vectors[at] }));
}

async function upsert(index: IndexHandle, entries: Entry[], facts: IndexFacts, signal?: AbortSignal): Promise<void> {
  const all = entries.map(({ key, text, metadata, vector }): UpsertRow => {
    return { key, metadata: toRowMetadata(text, metadata, facts), ...(vector ? { vector } : { text }) };
  });
  let truncated = 0;
  for (const rows of batchesOf(all, bytesOfRow)) {
    const reply = await index.serac.upsert({ ...index.name, rows }, { signal });
    index.report(reply);
    truncated += reply.truncated;
  }
  if (truncated > 0)
    index.report({ warnings: [`${truncated} texts outran the model's window, and were embedded by their beginning`] });
}

function bytesOfRow({ vector = [], ...rest }: UpsertRow): number {
  return utf8Length(stringifyJson(rest)) + vector.length * NUMBER_BYTES;
}
