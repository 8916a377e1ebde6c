// Loading and exporting any number of rows, as Arrow IPC.
import { MIB } from "../base/bytes.js";
import { hasCode, SeracError } from "../base/errors.js";
import { readArrow } from "../ingest/columnar/arrow-input.js";
import { ArrowEncoder, END_OF_STREAM, ROWS_PER_MESSAGE } from "../ingest/columnar/arrow-output.js";
import { badCell } from "../ingest/columnar/failures.js";
import { BULK_COLUMNS, type RowMapping, toUpsertRow } from "../ingest/columnar/upsert-row.js";
import type { TablePins } from "../query/cursor.js";
import { checkKey, checkVector } from "../vectors/check-input.js";
import { conform } from "../vectors/fields/schema.js";
import { LIMITS } from "../vectors/limits.js";
import { type IndexDefinition, type IndexName, textFieldOf } from "../vectors/root.js";
import type { Row } from "../vectors/row.js";
import type { Engine } from "./engine.js";
import {
  DEFAULT_TEXT_FIELD,
  type Operations,
  type ReadRequest,
  type UpsertReply,
  type UpsertRow,
} from "./operations.js";

export interface BulkExportRequest extends Omit<ReadRequest, "maxStalenessMs" | "explain"> {
  /** The metadata fields to export; by default, all. */
  readonly select?: readonly string[];
  /** True by default. */
  readonly includeVectors?: boolean;
}

const LABEL = "the Arrow stream";
const MAX_BATCH_BYTES = 256 * MIB;
const BYTES_PER_WRITE = 16 * MIB;
/** Embedding is slow, and a client's own timeout runs while the server reads nothing. */
const TEXTS_PER_WRITE = 256;

/** Gathers rows into upserts. What is stored is always the input's first `stored` rows. */
class Loader {
  stored = 0;
  private truncated = 0;
  private readonly warnings = new Set<string>();
  private rows: UpsertRow[] = [];
  private bytes = 0;
  private texts = 0;

  constructor(private readonly upsert: (rows: readonly UpsertRow[]) => Promise<UpsertReply>) {}

  /** From 1. */
  get nextRow(): number {
    return this.stored + this.rows.length + 1;
  }

  /** True when it is time to flush. */
  add(row: UpsertRow, bytes: number): boolean {
    this.rows.push(row);
    this.bytes += bytes;
    if (!row.vector) this.texts++;
    return this.rows.length >= LIMITS.rowsPerWrite || this.bytes >= BYTES_PER_WRITE || this.texts >= TEXTS_PER_WRITE;
  }

  async flush(): Promise<void> {
    const { rows } = this;
    [this.rows, this.bytes, this.texts] = [[], 0, 0];
    if (rows.length > 0) await this.store(rows);
  }

  reply(): UpsertReply {
    const { stored: upserted, truncated, warnings } = this;
    return { upserted, truncated, ...(warnings.size > 0 && { warnings: [...warnings] }) };
  }

  /** A refused upsert is halved, which finds the row at fault, and also passes rows that were only too many. */
  private async store(rows: readonly UpsertRow[]): Promise<void> {
    try {
      const { truncated, warnings = [] } = await this.upsert([...new Map(rows.map((row) => [row.key, row])).values()]);
      this.stored += rows.length;
      this.truncated += truncated;
      for (const warning of warnings) this.warnings.add(warning);
    } catch (cause) {
      if (!hasCode(cause, "invalid")) throw cause;
      if (rows.length === 1) throw new SeracError("invalid", `${LABEL}, row ${this.stored + 1}: ${cause.message}`);
      await this.store(rows.slice(0, rows.length >> 1));
      await this.store(rows.slice(rows.length >> 1));
    }
  }
}

/** Not atomic: the rows before a bad one are stored, and the error says how many they are. */
export async function loadStream(
  engine: Engine,
  service: Pick<Operations, "upsert">,
  name: IndexName,
  input: AsyncIterable<Uint8Array>,
): Promise<UpsertReply> {
  const index = await engine.indexes.get(name);
  const loader = new Loader((rows) => service.upsert({ ...name, rows }));
  const mapping: RowMapping = {
    textField: textFieldOf(index) ?? DEFAULT_TEXT_FIELD,
    fail(problem, column) {
      throw badCell(LABEL, loader.nextRow, column, problem);
    },
  };
  const batches = readArrow(input, LABEL, { vectorColumn: BULK_COLUMNS.vector, maxBatchBytes: MAX_BATCH_BYTES });
  try {
    try {
      for await (const { rows, vectors, bytes } of batches) {
        for (const [at, record] of rows.entries()) {
          const row = toUpsertRow(record, mapping, vectors[at]);
          checkRow(row, name, index.definition, mapping);
          if (loader.add(row, bytes / rows.length)) await loader.flush();
        }
      }
    } finally {
      // If this fails too, its error is about an earlier row, and rightly takes the other's place.
      await loader.flush();
    }
  } catch (cause) {
    throw cause instanceof SeracError ? withProgress(cause, loader.stored) : cause;
  }
  return loader.reply();
}

/** An upsert checks the same, but cannot name the column, and never sees a row that a later one replaces. */
function checkRow(row: UpsertRow, { index }: IndexName, definition: IndexDefinition, { fail }: RowMapping): void {
  let column: string = BULK_COLUMNS.key;
  try {
    checkKey(row.key);
    column = BULK_COLUMNS.vector;
    if (row.vector) checkVector(row.vector, index, definition, () => "the vector");
  } catch (error) {
    throw hasCode(error, "invalid") ? fail(error.message, column) : error;
  }
  if (row.metadata && definition.schema) {
    conform(row.metadata, definition.schema, (problem, field) => fail(`the row ${problem}`, field));
  }
}

function withProgress(cause: SeracError, stored: number): SeracError {
  const progress = stored === 1 ? "1 row was stored before it" : `${stored} rows were stored before it`;
  return new SeracError(cause.code, `${cause.message} (${progress})`, { cause, objectKey: cause.objectKey });
}

/**
 * Gives `send` the stream of one consistent state, and holds that state until the last call has returned. Nothing is
 * sent until the first rows have been read, so that most failures come before any byte. The first bytes come with the
 * snapshots that subqueries read.
 */
export async function exportStream(
  engine: Engine,
  request: BulkExportRequest,
  send: (bytes: Uint8Array, tables?: TablePins) => Promise<void>,
): Promise<void> {
  const { bucket, index, where, params, filter, asOf, select, includeVectors = true } = request;
  const read = { where, params, filter, asOf, select, returnVectors: includeVectors };
  await engine.export({ bucket, index }, read, async (exported) => {
    const { definition, columns, warnings, tables, batches } = exported;
    const selected = exported.selected && new Set(exported.selected);
    const encoder = new ArrowEncoder({
      dimension: includeVectors ? definition.dimension : undefined,
      columns: columns.filter(({ field }) => selected?.has(field) ?? true),
      warnings,
    });
    let isStarted = false;
    for await (const batch of batches) {
      for (let at = 0; at < batch.length; at += ROWS_PER_MESSAGE) {
        const rows = batch.slice(at, at + ROWS_PER_MESSAGE);
        const message = encoder.encode(selected ? rows.map((row) => withFields(row, selected)) : rows);
        if (!isStarted) await send(encoder.start, tables);
        isStarted = true;
        await send(message);
      }
    }
    if (!isStarted) await send(encoder.start, tables);
  });
  await send(END_OF_STREAM);
}

function withFields(row: Row, fields: ReadonlySet<string>): Row {
  const entries = Object.entries(row.metadata ?? {}).filter(([field]) => fields.has(field));
  return { ...row, metadata: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}
