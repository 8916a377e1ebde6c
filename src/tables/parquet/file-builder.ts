import { asBuffer } from "../../base/bytes.js";
import type { Cell } from "../cell.js";
import type { ColumnMetrics } from "../metrics.js";
import { allFieldsOf, type NestedField, type PrimitiveType } from "../schema.js";
import { toArrowStream } from "./arrow-stream.js";
import { checkColumn } from "./columns.js";
import { loadParquetWasm } from "./libraries.js";
import { measureField, mergeMetrics } from "./measure.js";
import { fillSeal, roomForSeal } from "./seal.js";
import { decodeStruct, encodeStruct, numberAt, structAt, structsAt, type ThriftStruct, Wire } from "./thrift.js";
import { isMisreadRange } from "./uuid-bounds.js";
import type { ParquetFile } from "./write-parquet.js";

export const CODECS = ["zstd", "snappy", "gzip", "uncompressed"] as const;
export type Codec = (typeof CODECS)[number];

export interface BuiltFile extends ParquetFile {
  readonly rowGroupOffsets: number[];
  /** The stored bytes of each primitive field, by its id. */
  readonly columnSizes: ReadonlyMap<number, number>;
}

// Field ids in parquet.thrift.
const FILE = { schema: 2, rows: 3, rowGroups: 4, keyValues: 5 };
const ELEMENT = { fieldId: 9, logicalType: 10 };
const GROUP = { chunks: 1, offset: 5, ordinal: 7 };
const CHUNK = { offset: 2, meta: 3, pageIndexes: [4, 5, 6, 7] };
const META = { storedBytes: 7, dataOffset: 9, dictionaryOffset: 11, statistics: 12 };
const LOGICAL_UUID = 14;

const MAGIC = Buffer.from("PAR1");
const TRAILER_BYTES = 8;

/**
 * A compressed Parquet file that grows by row groups, and holds only their encoded bytes. parquet-wasm writes a file
 * whole, from rows that are all in memory. So each group is written as a file of its own, and their footers are joined.
 */
export class FileBuilder {
  sizeBytes = MAGIC.length;
  private rowCount = 0;
  private footer: ThriftStruct | undefined;
  private readonly bodies: Uint8Array[] = [];
  private readonly groups: ThriftStruct[] = [];
  private readonly offsets: number[] = [];
  private readonly measured = new Map<number, ColumnMetrics[]>();
  private readonly columnSizes = new Map<number, number>();
  /** The primitive fields, in the order of a row group's chunks. */
  private readonly leaves: { readonly id: number; readonly type: PrimitiveType }[];

  constructor(
    private readonly fields: readonly NestedField[],
    private readonly codec: Codec,
  ) {
    this.leaves = allFieldsOf(fields).flatMap(({ id, type }) => (typeof type === "string" ? { id, type } : []));
  }

  get rowGroupCount(): number {
    return this.groups.length;
  }

  /** For each field, a cell a row. There is at least one row. */
  addRowGroup(cells: readonly (readonly Cell[])[]): void {
    const rowCount = cells[0]!.length;
    const columns = this.fields.map((field, i) => ({ field, values: cells[i]! }));
    for (const column of columns) checkColumn(column, rowCount);
    const file = asBuffer(encode(toArrowStream(rowCount, columns), rowCount, this.codec));
    const footerEnd = file.length - TRAILER_BYTES;
    // A copy, since the values of a footer are views of it, and outlast the file.
    this.footer = decodeStruct(Uint8Array.from(file.subarray(footerEnd - file.readUInt32LE(footerEnd), footerEnd)));
    const group = structsAt(this.footer, FILE.rowGroups)[0]!;

    const metrics = new Map(
      columns.flatMap(({ field, values }) => measureField(field, values)).map((one) => [one.fieldId, one]),
    );
    for (const [id, one] of metrics) this.measured.set(id, [...(this.measured.get(id) ?? []), one]);
    const bodyBytes = this.place(group, metrics);
    this.bodies.push(file.subarray(MAGIC.length, MAGIC.length + bodyBytes));
    this.offsets.push(this.sizeBytes);
    this.groups.push(group);
    this.sizeBytes += bodyBytes;
    this.rowCount += rowCount;
  }

  /** After at least one row group. `path` is where the file will lie. */
  finish(path?: string): BuiltFile {
    const footer = this.footer!;
    footer.set(FILE.rows, { type: Wire.i64, value: this.rowCount });
    footer.set(FILE.rowGroups, { type: Wire.list, value: { type: Wire.struct, items: this.groups } });
    // Arrow's own schema, which would tell its readers that a uuid is mere bytes.
    footer.delete(FILE.keyValues);
    this.markUuids(footer);
    const encoded = encodeStruct(footer);
    const length = Buffer.alloc(4);
    length.writeUInt32LE(encoded.length);
    const bytes = fillSeal(
      Buffer.concat([MAGIC, ...this.bodies, roomForSeal(footer), encoded, length, MAGIC]),
      footer,
      path,
    );
    const columns = this.leaves.flatMap(({ id, type }) => {
      const groups = this.measured.get(id);
      if (!groups) return [];
      const { lowerBound, upperBound, ...counts } = mergeMetrics(type, groups);
      return isMisreadRange(type, lowerBound, upperBound) ? counts : { ...counts, lowerBound, upperBound };
    });
    const metrics = { recordCount: this.rowCount, fileSizeBytes: bytes.length, columns };
    return { bytes, metrics, rowGroupOffsets: this.offsets, columnSizes: this.columnSizes };
  }

  /** Moves a group from the start of its own file to the end of this one. Returns its length. */
  private place(group: ThriftStruct, metrics: ReadonlyMap<number, ColumnMetrics>): number {
    const shift = (struct: ThriftStruct, id: number): void => {
      const offset = numberAt(struct, id);
      if (offset) struct.set(id, { type: Wire.i64, value: offset + this.sizeBytes - MAGIC.length });
    };
    shift(group, GROUP.offset);
    group.set(GROUP.ordinal, { type: Wire.i16, value: this.groups.length });
    let length = 0;
    for (const [i, chunk] of structsAt(group, GROUP.chunks).entries()) {
      const meta = structAt(chunk, CHUNK.meta);
      shift(chunk, CHUNK.offset);
      shift(meta, META.dataOffset);
      shift(meta, META.dictionaryOffset);
      for (const id of CHUNK.pageIndexes) chunk.delete(id);
      const { id, type } = this.leaves[i]!;
      const own = metrics.get(id);
      // Readers take Parquet's bounds to cover every value, and would skip the NaNs that those leave out.
      if (!own || own.nanCount || isMisreadRange(type, own.lowerBound, own.upperBound)) meta.delete(META.statistics);
      const stored = numberAt(meta, META.storedBytes)!;
      this.columnSizes.set(id, (this.columnSizes.get(id) ?? 0) + stored);
      length += stored;
    }
    return length;
  }

  private markUuids(footer: ThriftStruct): void {
    const uuids = new Set<number | undefined>(this.leaves.flatMap(({ id, type }) => (type === "uuid" ? id : [])));
    const uuid: ThriftStruct = new Map([[LOGICAL_UUID, { type: Wire.struct, value: new Map() }]]);
    for (const element of structsAt(footer, FILE.schema)) {
      if (uuids.has(numberAt(element, ELEMENT.fieldId))) {
        element.set(ELEMENT.logicalType, { type: Wire.struct, value: uuid });
      }
    }
  }
}

function encode(arrowStream: Uint8Array, rowCount: number, codec: Codec): Uint8Array {
  const { Compression, EnabledStatistics, Table, WriterPropertiesBuilder, WriterVersion, writeParquet } =
    loadParquetWasm();
  const { ZSTD: zstd, SNAPPY: snappy, GZIP: gzip, UNCOMPRESSED: uncompressed } = Compression;
  const properties = new WriterPropertiesBuilder()
    .setWriterVersion(WriterVersion.V1)
    .setMaxRowGroupSize(rowCount)
    .setCompression({ zstd, snappy, gzip, uncompressed }[codec])
    .setStatisticsEnabled(EnabledStatistics.Chunk)
    .build();
  // writeParquet takes over both of its arguments, and frees them.
  return writeParquet(Table.fromIPCStream(arrowStream), properties);
}
