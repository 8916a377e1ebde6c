import { hasCode, quote, SeracError } from "../base/errors.js";
import { stringifyJson } from "../base/json.js";
import { batchesOf } from "../ingest/batches.js";
import { type CheckedInput, type CheckOptions, checkRows } from "../ingest/check-rows.js";
import { tableSource } from "../ingest/formats/table.js";
import type { IngestOptions } from "../ingest/options.js";
import type { Plan } from "../ingest/plan.js";
import { findSource } from "../ingest/source.js";
import type { PinnedTable } from "../tables/pinned-table.js";
import type { IndexName } from "../vectors/root.js";
import type { Operations, StatusReply } from "./operations.js";

export interface IngestRequest extends IndexName, IngestOptions {
  /** A file or a folder. */
  readonly path: string;
  /** The table that lies there, if one does. */
  readonly table?: PinnedTable;
}

export interface IngestObserver extends Pick<CheckOptions, "onReading"> {
  /** The input is sound, and nothing has been stored yet. */
  readonly onChecked?: (input: CheckedInput) => void;
  readonly onLoading?: (rows: number, totalRows: number) => void;
  readonly onIndexing?: () => void;
}

export interface IngestResult {
  /** The rows of the input that have a text or a vector, those that a later one replaced included. */
  readonly upserted: number;
  /** Those with no text and no vector, or with a vector that is unfit. */
  readonly skipped: number;
  readonly truncated: number;
  readonly warnings: readonly string[];
  readonly status: StatusReply;
}

/** Checks all of the input, then loads it and flushes it. Loading the same input again replaces the same rows. */
export async function ingestFiles(
  serac: Pick<Operations, "status" | "createIndex" | "upsert" | "optimize">,
  { bucket, index, path, table, ...options }: IngestRequest,
  observer: IngestObserver = {},
): Promise<IngestResult> {
  const name = { bucket, index };
  const source = table ? tableSource(path, table) : await findSource(path);
  const existing = await serac.status(name).catch((error: unknown) => {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  });
  const input = await checkRows(source, { ...options, existing, onReading: observer.onReading });
  observer.onChecked?.(input);
  if (!existing) await createIndex(serac, name, input.plan, options);
  const loaded = await load(serac, name, input, observer);
  observer.onIndexing?.();
  const skipped = [...input.unfit.values()].reduce((sum, { count }) => sum + count, input.skipped?.count ?? 0);
  return { ...loaded, skipped, status: await serac.optimize({ ...name, merge: "tiers" }) };
}

async function createIndex(
  serac: Pick<Operations, "status" | "createIndex">,
  name: IndexName,
  { textField, dimension, metric, schema }: Plan,
  { model, language }: IngestOptions,
): Promise<void> {
  const request = { textField, dimension, metric, schema, model, language };
  try {
    await serac.createIndex({ ...name, ...request });
  } catch (error) {
    if (!hasCode(error, "conflict")) throw error;
    // Loads that start together may share the index that the first of them made, if the rows were checked for it.
    const made = await serac.status(name);
    const isSame = (a: unknown, b: unknown): boolean => stringifyJson(a) === stringifyJson(b);
    const madeSettings = new Map(Object.entries(made));
    const agrees = Object.entries(request).every(
      ([key, value]) => value === undefined || isSame(value, madeSettings.get(key)),
    );
    if (!agrees || !isSame(schema, made.schema)) throw error;
  }
}

async function load(
  serac: Pick<Operations, "upsert">,
  name: IndexName,
  input: CheckedInput,
  { onLoading }: IngestObserver,
): Promise<Omit<IngestResult, "status" | "skipped">> {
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
