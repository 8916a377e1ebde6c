// hyparquet's own reading of a footer rounds the statistics of decimals and timestamps, and fails on an encrypted column.
import { CompressionCodecs, ConvertedTypes, FieldRepetitionTypes, ParquetTypes } from "hyparquet/src/constants.js";
import { deserializeTCompactProtocol } from "hyparquet/src/thrift.js";
import type { ParquetType } from "hyparquet";
import { asBuffer, MIB } from "../../../base/bytes.js";
import { corrupt } from "../../../base/errors.js";
import type { ByteRange } from "../../../storage/store.js";
import { decodeSeal, SEAL_MAGIC, sealBytes } from "../../parquet/seal.js";
import { decoding, unreadable } from "./failures.js";
import type { RangeReader } from "./source.js";

/** A column or a group of them. */
export interface ColumnNode {
  readonly name: string;
  readonly fieldId: number | undefined;
  readonly isRepeated: boolean;
  /** How many of the nodes down to this one may be absent, and how many repeat. */
  readonly definitionLevel: number;
  readonly repetitionLevel: number;
  readonly children: readonly ColumnNode[];
  /** Undefined for a group. */
  readonly leaf: Leaf | undefined;
}

export interface Leaf {
  /** Of its chunk in each row group. */
  readonly index: number;
  readonly physical: ParquetType;
  readonly fixedLength: number | undefined;
  readonly meaning: Meaning;
}

/** What the annotations, new or old, say of the stored values. */
export type Meaning =
  | { readonly kind: "plain" | "date" | "unsigned" | "null" | "float16" }
  | { readonly kind: "decimal"; readonly scale: number }
  | { readonly kind: "time" | "timestamp"; readonly nanosPerTick: bigint };

export interface Chunk {
  readonly range: ByteRange;
  /** Of the range, if the file has a seal. */
  readonly checksum?: number;
  readonly codec: string;
  /** Nulls and empty lists included. */
  readonly valueCount: number;
  readonly plainBytes: number;
  readonly nullCount: number | undefined;
  readonly min: Uint8Array | undefined;
  readonly max: Uint8Array | undefined;
}

export interface RowGroup {
  readonly firstRow: number;
  readonly rowCount: number;
  readonly chunks: readonly Chunk[];
}

export interface FileMetadata {
  readonly root: ColumnNode;
  readonly rowCount: number;
  readonly rowGroups: readonly RowGroup[];
  /** What its seal says of its name, if it has a seal. */
  readonly sealedName?: number;
}

// The structs of parquet.thrift, by their field numbers.
interface ThriftFile {
  field_2: ThriftElement[];
  field_3: bigint;
  field_4: { field_1: ThriftChunk[]; field_3: bigint }[];
  field_7?: { field_1?: object }[];
  field_8?: object;
}
interface ThriftElement {
  field_1?: number;
  field_2?: number;
  field_3?: number;
  field_4: Uint8Array;
  field_5?: number;
  field_6?: number;
  field_7?: number;
  field_9?: number;
  field_10?: {
    field_5?: { field_1: number };
    field_6?: object;
    field_7?: ThriftTime;
    field_8?: ThriftTime;
    field_10?: { field_2: boolean };
    field_11?: object;
    field_15?: object;
  };
}
interface ThriftTime {
  field_2: { field_1?: object; field_2?: object };
}
interface ThriftChunk {
  field_3: {
    field_4: number;
    field_5: bigint;
    field_6: bigint;
    field_7: bigint;
    field_9: bigint;
    field_11?: bigint;
    field_12?: { field_3?: bigint; field_5?: Uint8Array; field_6?: Uint8Array };
  };
}

const TRAILER_BYTES = 8;
const MAX_FOOTER_BYTES = 256 * MIB;
/** Levels are held in bytes. */
const MAX_LEVEL = 255;
const [MILLI, MICRO, NANO] = [1_000_000n, 1000n, 1n];

export async function readFileMetadata(file: RangeReader): Promise<FileMetadata> {
  const { path } = file.source;
  const end = file.sizeBytes - TRAILER_BYTES;
  const trailer = end < 0 ? undefined : await file.read({ offset: end, length: TRAILER_BYTES });
  const magic = trailer?.toString("latin1", 4);
  if (magic === "PARE") throw unreadable(path, "uses Parquet encryption");
  if (!trailer || magic !== "PAR1") throw corrupt(path, "does not end as a Parquet file does");
  const length = trailer.readUInt32LE();
  if (length > Math.min(end, MAX_FOOTER_BYTES)) throw corrupt(path, `claims a footer of ${length} bytes`);
  const bytes = await file.read({ offset: end - length, length });
  const metadata = decoding(path, "footer", () => {
    const view = new DataView(bytes.buffer, bytes.byteOffset, length);
    // A field that is missing or of another type throws below, or fails a check.
    const thrift = deserializeTCompactProtocol({ view, offset: 0 }) as unknown as ThriftFile;
    if (thrift.field_8) throw unreadable(path, "uses Parquet encryption");
    return metadataOf(thrift);
  });
  return withSeal(file, metadata, bytes, end - length);
}

async function withSeal(
  file: RangeReader,
  metadata: FileMetadata,
  footer: Buffer,
  footerAt: number,
): Promise<FileMetadata> {
  const before = (length: number): Promise<Buffer> => file.read({ offset: footerAt - length, length });
  if (footerAt < SEAL_MAGIC.length || !SEAL_MAGIC.equals(await before(SEAL_MAGIC.length))) return metadata;
  const chunkCount = metadata.rowGroups.reduce((sum, { chunks }) => sum + chunks.length, 0);
  const seal = decodeSeal(file.source.path, await before(sealBytes(chunkCount)), footer);
  const sums = seal.chunks.values();
  const rowGroups = metadata.rowGroups.map((group) => ({
    ...group,
    chunks: group.chunks.map((chunk) => ({ ...chunk, checksum: sums.next().value })),
  }));
  return { ...metadata, rowGroups, sealedName: seal.name };
}

function metadataOf({ field_2: elements, field_3: rows, field_4: groups, field_7: orders }: ThriftFile): FileMetadata {
  const { root, leafCount } = treeOf(elements);
  let rowCount = 0;
  const rowGroups = groups.map(({ field_1: chunks, field_3: count }): RowGroup => {
    if (chunks.length !== leafCount) throw new Error(`a row group has ${chunks.length} of ${leafCount} columns`);
    const firstRow = rowCount;
    rowCount += countOf(count);
    return { firstRow, rowCount: countOf(count), chunks: chunks.map((one, i) => chunkOf(one, !!orders?.[i]?.field_1)) };
  });
  if (rowCount !== countOf(rows)) throw new Error(`it counts ${rows} rows, and ${rowCount} in its row groups`);
  return { root, rowCount, rowGroups };
}

function countOf(stored: bigint): number {
  const count = Number(stored);
  if (!Number.isSafeInteger(count) || count < 0) throw new Error(`it has the count or offset ${stored}`);
  return count;
}

/** Bounds mean nothing unless the file says that they follow their type's order. */
function chunkOf({ field_3: chunk }: ThriftChunk, isOrdered: boolean): Chunk {
  const { field_9: dataAt, field_11: dictionaryAt, field_12: statistics } = chunk;
  const start = dictionaryAt && (dictionaryAt < dataAt || !dataAt) ? dictionaryAt : dataAt;
  const boundOf = (bound: unknown): Uint8Array | undefined =>
    isOrdered && bound instanceof Uint8Array ? bound : undefined;
  const nullCount = Number(statistics?.field_3);
  return {
    range: { offset: countOf(start), length: countOf(chunk.field_7) },
    codec: CompressionCodecs[chunk.field_4] ?? `number ${chunk.field_4}`,
    valueCount: countOf(chunk.field_5),
    plainBytes: countOf(chunk.field_6),
    nullCount: nullCount >= 0 ? nullCount : undefined,
    min: boundOf(statistics?.field_6),
    max: boundOf(statistics?.field_5),
  };
}

/** The elements are a tree, depth first. */
function treeOf(elements: readonly ThriftElement[]): { root: ColumnNode; leafCount: number } {
  let [next, leafCount] = [0, 0];
  const take = (parent?: ColumnNode): ColumnNode => {
    const element = elements[next++];
    if (!element) throw new Error("its schema ends early");
    const repetition = parent ? FieldRepetitionTypes[element.field_3 ?? -1] : "REQUIRED";
    const physical = parent && !element.field_5 ? ParquetTypes[element.field_1 ?? -1] : undefined;
    const children: ColumnNode[] = [];
    const node: ColumnNode = {
      name: asBuffer(element.field_4).toString(),
      // Old versions of Arrow wrote -1 for none.
      fieldId: (element.field_9 ?? -1) < 0 ? undefined : element.field_9,
      isRepeated: repetition === "REPEATED",
      definitionLevel: (parent?.definitionLevel ?? 0) + Number(repetition !== "REQUIRED"),
      repetitionLevel: (parent?.repetitionLevel ?? 0) + Number(repetition === "REPEATED"),
      children,
      leaf: physical && { index: leafCount++, physical, fixedLength: element.field_2, meaning: meaningOf(element) },
    };
    if (!repetition || node.definitionLevel > MAX_LEVEL) throw new Error("its schema is malformed");
    while (children.length < (element.field_5 ?? 0)) children.push(take(node));
    return node;
  };
  const root = take();
  if (next !== elements.length) throw new Error("its schema has elements beyond its tree");
  return { root, leafCount };
}

function meaningOf({ field_6: legacy, field_7: scale = 0, field_10: logical = {} }: ThriftElement): Meaning {
  const converted = ConvertedTypes[legacy ?? -1] ?? "";
  const tickOf = (time: ThriftTime | undefined): bigint => {
    if (!time) return converted.endsWith("MILLIS") ? MILLI : MICRO;
    return time.field_2.field_1 ? MILLI : time.field_2.field_2 ? MICRO : NANO;
  };
  if (logical.field_5 || converted === "DECIMAL") return { kind: "decimal", scale: logical.field_5?.field_1 ?? scale };
  if (logical.field_6 || converted === "DATE") return { kind: "date" };
  if (logical.field_7 || converted.startsWith("TIME_")) return { kind: "time", nanosPerTick: tickOf(logical.field_7) };
  if (logical.field_8 || converted.startsWith("TIMESTAMP_")) {
    return { kind: "timestamp", nanosPerTick: tickOf(logical.field_8) };
  }
  if (logical.field_10?.field_2 === false || converted.startsWith("UINT_")) return { kind: "unsigned" };
  return { kind: logical.field_11 ? "null" : logical.field_15 ? "float16" : "plain" };
}
