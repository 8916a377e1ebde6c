// apache-arrow's own reader is not used, because it trusts the offsets and lengths in its input.
import { GIB } from "../../base/bytes.js";
import { type ArrowArray, BatchBody } from "./arrow/batch-body.js";
import type { FlatTable } from "./arrow/flat-table.js";
import { batchTooLarge, MESSAGE_KIND, readMessages, type WholeMessage } from "./arrow/messages.js";
import { type ArrowSchema, parseSchema } from "./arrow/schema.js";
import { damaged } from "./failures.js";
import { columnsOf, type RecordBatch } from "./record-batch.js";
import { type CellReader, RowMaker } from "./rows.js";

export interface ArrowOptions {
  /** A column whose lists of numbers go to `vectors`, and not into the rows. */
  readonly vectorColumn?: string;
  /** The most that one of the input's own batches may take, with its dictionaries. It is held whole, by its layout. */
  readonly maxBatchBytes?: number;
}

export interface ArrowBatch extends RecordBatch {
  /** About how much the rows and vectors hold. */
  readonly bytes: number;
  /** By row. Empty without a `vectorColumn`. */
  readonly vectors: readonly (Float32Array | undefined)[];
}

/** Reads an IPC stream or file. An input without rows gives one empty batch. `label` names the input in errors. */
export async function* readArrow(
  bytes: AsyncIterable<Uint8Array>,
  label: string,
  { vectorColumn, maxBatchBytes = 2 * GIB }: ArrowOptions = {},
): AsyncGenerator<ArrowBatch> {
  const maker = new RowMaker(label);
  let schema: ArrowSchema | undefined;
  let isEmpty = true;
  const hasDictionaries = (): boolean => !!schema && [...schema.dictionaries.values()].every((each) => each.isLoaded);
  for await (const message of readMessages(bytes, label, maxBatchBytes, hasDictionaries)) {
    let arrays: ArrowArray[] = [];
    try {
      if (schema) arrays = openArrays(schema, message, label, maxBatchBytes);
      else if (message.kind === MESSAGE_KIND.schema) schema = parseSchema(message.header, label, maker.meter);
      else throw new Error("it does not start with a schema");
    } catch (error) {
      throw damaged(label, error);
    }
    const { fields } = schema;
    const vectors: (Float32Array | undefined)[] = [];
    const cells = arrays.map(({ get, vector }, at): CellReader => {
      const { name } = fields[at]!;
      if (name !== vectorColumn || !vector) return { name, read: get };
      return { name, read: (row) => (vectors[vectors.push(vector(row)) - 1] ? null : get(row)) };
    });
    for await (const { rows, bytes: size } of maker.rowsOf(cells, arrays[0]?.length ?? 0)) {
      isEmpty = false;
      yield { columns: columnsOf(fields), rows, bytes: size, vectors: vectors.splice(0, rows.length) };
    }
  }
  if (!schema) throw damaged(label, "it has no schema");
  if (isEmpty) yield { columns: columnsOf(schema.fields), rows: [], bytes: 0, vectors: [] };
}

/** A dictionary's message changes the dictionary, and has no arrays. */
function openArrays(
  { fields, dictionaries }: ArrowSchema,
  { kind, header, body }: WholeMessage,
  label: string,
  maxBytes: number,
): ArrowArray[] {
  const open = (table: FlatTable): BatchBody => {
    const batch = new BatchBody(table, body);
    const bytes = [...dictionaries.values()].reduce((sum, dictionary) => sum + dictionary.bytes, batch.bytes);
    if (bytes > maxBytes) throw batchTooLarge(label, bytes, maxBytes);
    return batch;
  };
  if (kind === MESSAGE_KIND.records) {
    const batch = open(header);
    const arrays = fields.map((field) => field.open(batch));
    batch.checkComplete(arrays);
    return arrays;
  }
  if (kind !== MESSAGE_KIND.dictionary) throw new Error(`a message of kind ${kind} stands where a batch should`);
  const dictionary = dictionaries.get(header.integer(0, 8));
  const values = header.table(1);
  if (!dictionary || !values) throw new Error("a dictionary belongs to no column");
  dictionary.load(open(values), header.integer(2, 1) !== 0);
  return [];
}
