// hyparquet parses the footer and the page headers. The pages are decoded here, one at a time: both Parquet libraries
// hold a whole row group, which can be gigabytes, and round or wrap some values (decimals, INT96).
import { readSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { type FileMetaData, parquetMetadata, parquetSchema, type RowGroup } from "hyparquet";
import { messageOf, SeracError } from "../../base/errors.js";
import { unreadable } from "../source.js";
import { parseMessage, PREFIX_BYTES } from "./arrow/messages.js";
import { type ArrowField, parseSchema } from "./arrow/schema.js";
import { badColumn, checkDistinct, damaged } from "./failures.js";
import { type Field, fieldOf } from "./parquet/fields.js";
import { DECOMPRESSORS, pagesOf, type ReadRange } from "./parquet/pages.js";
import { checkThrift } from "./parquet/thrift.js";
import { columnsOf, type RecordBatch } from "./record-batch.js";
import { type CellReader, type Meter, RowMaker } from "./rows.js";

type NamedField = Field & { readonly name: string };

const MAGIC = "PAR1";
const TRAILER_BYTES = 8;

/** A file without rows gives one empty batch. */
export async function* readParquetFile(path: string): AsyncGenerator<RecordBatch> {
  const file = await open(path).catch((cause) => Promise.reject(unreadable(path, cause)));
  try {
    const { size } = await file.stat();
    const read = rangeReader(file, size, path);
    const metadata = readFooter(read, size, path);
    const maker = new RowMaker(path);
    const fields = fieldsOf(metadata, path, maker.meter);
    const columns = columnsOf(fields);
    const leaves = fields.flatMap((field) => field.leaves);
    const cells = fields.map(cellReaderOf);
    for (const group of metadata.row_groups) {
      if (group.num_rows === 0n) continue;
      startGroup(group, fields, read, path);
      for await (const { rows } of maker.rowsOf(cells, Number(group.num_rows))) yield { columns, rows };
      if (leaves.some((leaf) => leaf.definition >= 0)) throw new Error("a column has more values than its row group");
    }
    if (metadata.num_rows === 0n) yield { columns, rows: [] };
  } catch (error) {
    throw damaged(path, error);
  } finally {
    await file.close();
  }
}

/** Synchronous, since a row can go on in the next page. Decoding a page takes longer than reading it. */
function rangeReader(file: FileHandle, size: number, path: string): ReadRange {
  return (offset, length) => {
    if (!(offset >= 0 && length >= 0 && offset + length <= size)) throw new RangeError("out of bounds");
    const bytes = Buffer.allocUnsafe(length);
    try {
      for (let filled = 0, count; filled < length; filled += count) {
        count = readSync(file.fd, bytes, filled, length - filled, offset + filled);
        if (count === 0) throw new Error("it became shorter while it was read");
      }
    } catch (cause) {
      throw unreadable(path, cause);
    }
    return bytes;
  };
}

function readFooter(read: ReadRange, size: number, path: string): FileMetaData {
  const start = read(0, Math.min(size, MAGIC.length)).toString("latin1");
  if (start === "PARE") throw new SeracError("invalid", `${path} is encrypted Parquet, which cannot be read`);
  if (start !== MAGIC) throw new SeracError("invalid", `${path} is not a Parquet file`);
  const trailer = read(Math.max(0, size - TRAILER_BYTES), Math.min(size, TRAILER_BYTES));
  if (trailer.toString("latin1", 4) !== MAGIC) throw new Error("it has no footer");
  const length = trailer.readUInt32LE(0) + TRAILER_BYTES;
  const footer = read(size - length, length);
  let metadata: FileMetaData;
  try {
    checkThrift(footer);
    metadata = parquetMetadata(footer, { geoparquet: false });
  } catch (cause) {
    throw new Error(`its footer cannot be parsed (${messageOf(cause)})`, { cause });
  }
  const counts = metadata.row_groups.map((group) => group.num_rows);
  if (counts.some((count) => count < 0n) || counts.reduce((sum, count) => sum + count, 0n) !== metadata.num_rows) {
    throw new Error(`its row groups do not add up to its ${metadata.num_rows} rows`);
  }
  return metadata;
}

function fieldsOf(metadata: FileMetaData, label: string, meter: Meter): NamedField[] {
  const { children } = parquetSchema(metadata);
  if (children.length === 0) throw new SeracError("invalid", `${label} has no columns`);
  const names = children.map(({ element }) => element.name);
  checkDistinct(label, names);
  const hints = new Map(arrowFieldsOf(metadata, label, meter).map((field) => [field.name, field]));
  return children.map((node) => {
    const { name } = node.element;
    const place = { label, column: name, meter, definition: 0, repetition: 0, hint: hints.get(name) };
    return { ...fieldOf(node, place), name };
  });
}

/** Arrow's writers keep their own schema in the footer. Only it tells a duration or a period from an integer. */
function arrowFieldsOf(
  { key_value_metadata: pairs }: FileMetaData,
  label: string,
  meter: Meter,
): readonly ArrowField[] {
  const message = Buffer.from(pairs?.find(({ key }) => key === "ARROW:schema")?.value ?? "", "base64");
  if (message.length < PREFIX_BYTES || message.readInt32LE(0) !== -1) return [];
  return parseSchema(parseMessage(message.subarray(PREFIX_BYTES)).header, label, meter).fields;
}

function cellReaderOf({ name, leaves, read }: NamedField): CellReader {
  return {
    name,
    read() {
      for (const leaf of leaves) if (leaf.repetition !== 0) throw new Error("a row starts in the middle of a list");
      return read();
    },
  };
}

function startGroup(group: RowGroup, fields: readonly NamedField[], read: ReadRange, path: string): void {
  let at = 0;
  for (const { name, leaves } of fields) {
    for (const cursor of leaves) {
      const { meta_data: chunk, crypto_metadata: crypto, file_path: otherFile } = group.columns[at++] ?? {};
      if (crypto || otherFile)
        throw badColumn(path, name, "is encrypted or lies in another file, so it cannot be read");
      if (!chunk || chunk.path_in_schema[0] !== name || chunk.type !== cursor.leaf.element.type) {
        throw new Error("a row group does not match the schema");
      }
      if (!DECOMPRESSORS[chunk.codec]) {
        throw badColumn(path, name, `is compressed with ${chunk.codec}; use Snappy, ZSTD, gzip, LZ4 or Brotli`);
      }
      cursor.start(pagesOf(read, chunk, cursor.leaf));
    }
  }
}
