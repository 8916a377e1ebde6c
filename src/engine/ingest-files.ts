import { hasCode, quote, SeracError } from "../base/errors.js";
import { batchesOf } from "../ingest/batches.js";
import { type CheckedInput, checkRows } from "../ingest/check-rows.js";
import { findSource } from "../ingest/source.js";
import type { IndexName } from "../vectors/root.js";
import { DEFAULT_TEXT_FIELD, type Operations, type StatusReply } from "./operations.js";

export interface IngestRequest extends IndexName {
  /** A file or a folder. */
  readonly path: string;
  /** The column to embed. */
  readonly text?: string;
  /** The column that names a row. */
  readonly key?: string;
}

export interface IngestObserver {
  readonly onReading?: (rows: number) => void;
  /** The input is sound, and nothing has been stored yet. */
  readonly onChecked?: (input: CheckedInput) => void;
  readonly onLoading?: (rows: number, totalRows: number) => void;
  readonly onIndexing?: () => void;
}

export interface IngestResult {
  /** The rows of the input that have a text, those that a later one replaced included. */
  readonly upserted: number;
  readonly truncated: number;
  readonly warnings: readonly string[];
  readonly status: StatusReply;
}

/** Checks all of the input, then loads it and flushes it. Loading the same input again replaces the same rows. */
export async function ingestFiles(
  serac: Operations,
  { bucket, index, path, text, key }: IngestRequest,
  observer: IngestObserver = {},
): Promise<IngestResult> {
  const name = { bucket, index };
  const source = await findSource(path);
  const existing = await serac.status(name).catch((error: unknown) => {
    if (!hasCode(error, "not_found")) throw error;
  });
  const indexTextField = existing ? (existing.textField ?? DEFAULT_TEXT_FIELD) : undefined;
  const input = await checkRows(source, { text, key, indexTextField, onReading: observer.onReading });
  observer.onChecked?.(input);
  if (!existing) await createIndex(serac, name, input.textField);
  const loaded = await load(serac, name, input, observer);
  observer.onIndexing?.();
  return { ...loaded, status: await serac.optimize({ ...name, merge: "tiers" }) };
}

async function createIndex(serac: Operations, name: IndexName, textField: string): Promise<void> {
  try {
    await serac.createIndex({ ...name, textField });
  } catch (error) {
    // Loads that start together may share the index that the first of them made.
    if (!hasCode(error, "conflict") || (await serac.status(name)).textField !== textField) throw error;
  }
}

async function load(
  serac: Operations,
  name: IndexName,
  input: CheckedInput,
  { onLoading }: IngestObserver,
): Promise<Omit<IngestResult, "status">> {
  const warnings = new Set<string>();
  let upserted = 0;
  let truncated = 0;
  try {
    onLoading?.(0, input.rows);
    // One batch at a time, so that the last row with a key wins.
    for await (const { rows, inputRows } of batchesOf(input)) {
      const reply = await serac.upsert({ ...name, rows });
      reply.warnings?.forEach((warning) => warnings.add(warning));
      truncated += reply.truncated;
      upserted += inputRows;
      onLoading?.(upserted, input.rows);
    }
  } catch (cause) {
    if (upserted === 0 || !(cause instanceof SeracError)) throw cause;
    const advice = `${upserted} of ${input.rows} rows were stored, and loading again makes no duplicates`;
    throw new SeracError(cause.code, `${cause.message}; ${advice}`, { cause });
  }
  if (upserted !== input.rows) warnings.add(`${quote(input.source.path)} changed while it was being loaded`);
  return { upserted, truncated, warnings: [...warnings] };
}
