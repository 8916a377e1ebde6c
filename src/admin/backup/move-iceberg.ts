// Rewrites any engine's Iceberg table for another place. Data files, equality deletes and statistics name no path.
import { gzipSync } from "node:zlib";
import { z } from "zod";
import { asBuffer } from "../../base/bytes.js";
import { corrupt, quote, SeracError } from "../../base/errors.js";
import { type Json, isJsonObject, parseJson, stringifyJson } from "../../base/json.js";
import { seededRandom } from "../../base/random.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import { type AvroFile, decodeAvroFile, encodeAvroFile } from "../../tables/avro/container.js";
import { decodeWithPrefixedFixed } from "../../tables/avro/prefixed-fixed.js";
import { isEncrypted } from "../../tables/catalog/verifier.js";
import { EntryStatus, FileContent } from "../../tables/manifest.js";
import { writeParquet } from "../../tables/parquet/write-parquet.js";
import { DELETED_PATH, DELETED_POSITION } from "../../tables/position-deletes.js";
import { checkParquetFile, sourceOfBytes } from "../../tables/scan/parquet/check-file.js";
import { readParquetRows } from "../../tables/scan/parquet/read-rows.js";
import { parseShape } from "../../tables/shape.js";
import { decodeTableMetadata, encodeTableMetadata, type TableMetadata } from "../../tables/table-metadata.js";
import { inLanes } from "./in-lanes.js";

/** The files that move, by the paths that the table records. */
export interface MovingFiles {
  /** Undefined for a path that stays as it is. */
  newPathOf(path: string): string | undefined;
  has(path: string): boolean;
  read(path: string): Promise<Uint8Array>;
  /** Puts other bytes, or the same, at the file's new path. */
  write(path: string, bytes: Uint8Array): Promise<void>;
  carry(path: string): Promise<void>;
}

interface Rewritten {
  readonly size: number;
  /** Of a position delete file: the least and the greatest path that it names. */
  readonly bounds?: readonly [string, string];
}

type Rewrite = (bytes: Uint8Array, newPath: string) => Promise<{ bytes: Uint8Array } & Omit<Rewritten, "size">>;

const PARALLEL_FILES = 4;
const SYNC_MARKER_SEED = 0;
/** What ends a Puffin file: u32 bytes of the footer's JSON, u32 flags, "PFA1". */
const PUFFIN_TAIL_BYTES = 12;

const bounds = z.array(z.looseObject({ key: z.number(), value: z.instanceof(Buffer) })).nullish();
const listShape = z.array(
  z.looseObject({
    manifest_path: z.string(),
    key_metadata: z.unknown().optional(),
    added_rows_count: z.number().nullish(),
    existing_rows_count: z.number().nullish(),
    deleted_rows_count: z.number().nullish(),
  }),
);
const dataFileShape = z.looseObject({
  content: z.number().optional(),
  file_path: z.string(),
  file_format: z.string(),
  lower_bounds: bounds,
  upper_bounds: bounds,
  referenced_data_file: z.string().nullish(),
});
const manifestShape = z.array(z.looseObject({ status: z.number(), data_file: dataFileShape }));

type DataFile = z.output<typeof dataFileShape>;

function unmovable(path: string, why: string): SeracError {
  return new SeracError("unsupported", `${quote(path)} ${why}, so the paths in it cannot be rewritten`);
}

/** Each file is moved once, however many snapshots and tables lead to it. */
export class IcebergMover {
  private readonly rewritten = new Map<string, Promise<Rewritten>>();
  private readonly carried = new Map<string, Promise<void>>();

  constructor(private readonly files: MovingFiles) {}

  async moveTable(metadataLocation: string): Promise<void> {
    if (this.isLost(metadataLocation)) return;
    await this.moveMetadata(metadataLocation, async (metadata) => {
      await inLanes(metadata.snapshots, PARALLEL_FILES, async (snapshot) => {
        const { "manifest-list": list, manifests = [] } = snapshot;
        if (isEncrypted(snapshot)) throw unmovable(list, "is encrypted");
        if (list) await this.moveList(list);
        for (const manifest of manifests) await this.moveManifest(manifest, undefined);
      });
      for (const { "statistics-path": path } of [
        metadata.statistics ?? [],
        metadata["partition-statistics"] ?? [],
      ].flat())
        await this.carry(path);
      // What an earlier version alone led to is gone or going, in any table.
      const earlier = metadata["metadata-log"].map((entry) => entry["metadata-file"]);
      await inLanes(earlier, PARALLEL_FILES, async (path) => this.files.has(path) && this.moveMetadata(path));
    });
  }

  private readonly moved = (path: string): string => this.files.newPathOf(path) ?? path;

  /** Every text that is a path in the old place: locations, properties, and what later versions of Iceberg may add. */
  private movedWithin<T>(value: T): T {
    const visit = (json: Json): Json => {
      if (typeof json === "string") return this.moved(json);
      if (Array.isArray(json)) return json.map(visit);
      return isJsonObject(json)
        ? Object.fromEntries(Object.entries(json).map(([name, each]) => [name, visit(each)]))
        : json;
    };
    // Only texts change, and into texts.
    return visit(value as Json) as T;
  }

  private moveMetadata(path: string, follow?: (metadata: TableMetadata) => Promise<void>): Promise<Rewritten> {
    const rewrite: Rewrite = async (bytes, newPath) => {
      const json = encodeTableMetadata(this.movedWithin(decodeTableMetadata(path, bytes)), newPath);
      return { bytes: /\.gz(?:\.|$)/.test(path) ? gzipSync(json) : json };
    };
    return this.rewrite(path, rewrite).then(async (done) => {
      await follow?.(decodeTableMetadata(path, await this.files.read(path)));
      return done;
    });
  }

  private moveList(path: string): Promise<Rewritten> {
    return this.rewrite(path, async (bytes, newPath) => {
      const { metadata, records: stored } = decodeAvroFile(path, bytes);
      const records = parseShape(path, listShape, stored);
      await inLanes(records, PARALLEL_FILES, async (listed) => {
        const { manifest_path: manifest, added_rows_count, existing_rows_count, deleted_rows_count } = listed;
        if (listed.key_metadata) throw unmovable(manifest, "is encrypted");
        const rows = (added_rows_count ?? NaN) + (existing_rows_count ?? NaN) + (deleted_rows_count ?? NaN);
        const { size } = await this.moveManifest(manifest, Number.isNaN(rows) ? undefined : rows);
        Object.assign(listed, { manifest_path: this.moved(manifest), manifest_length: size });
      });
      return encoded({ metadata, records }, newPath);
    });
  }

  private moveManifest(path: string, rowCount: number | undefined): Promise<Rewritten> {
    return this.rewrite(path, async (bytes, newPath) => {
      const { metadata, records: stored } =
        decodeWithPrefixedFixed(path, bytes, rowCount) ?? decodeAvroFile(path, bytes);
      const records = parseShape(path, manifestShape, stored);
      await inLanes(records, PARALLEL_FILES, async (entry) => {
        entry.data_file = await this.moveFile(entry.data_file, entry.status !== EntryStatus.deleted);
      });
      return encoded({ metadata, records }, newPath);
    });
  }

  /** Nobody reads the file of a deleted entry, and it may be gone. */
  private async moveFile(file: DataFile, isLive: boolean): Promise<DataFile> {
    const { file_path: path, referenced_data_file: referenced } = file;
    const next = { ...file, file_path: this.moved(path), referenced_data_file: referenced && this.moved(referenced) };
    if (file.content !== FileContent.positionDeletes) {
      if (isLive) await this.carry(path);
      return next;
    }
    const done = isLive ? await this.moveDeletes(file) : undefined;
    const bounded = (old: DataFile["lower_bounds"], end: 0 | 1): DataFile["lower_bounds"] =>
      old?.flatMap((bound) => {
        if (bound.key !== DELETED_PATH.id) return [bound];
        return done?.bounds ? [{ ...bound, value: Buffer.from(done.bounds[end]) }] : [];
      }) ?? null;
    return {
      ...next,
      ...(done && { file_size_in_bytes: done.size, column_sizes: null, split_offsets: null }),
      lower_bounds: bounded(file.lower_bounds, 0),
      upper_bounds: bounded(file.upper_bounds, 1),
    };
  }

  private moveDeletes({ file_path: path, file_format, key_metadata }: DataFile): Promise<Rewritten> {
    const format = file_format.toUpperCase();
    if (key_metadata) throw unmovable(path, "is encrypted");
    if (format === "PUFFIN")
      return this.rewrite(path, async (bytes) => ({ bytes: this.movePuffin(path, asBuffer(bytes)) }));
    if (format !== "PARQUET") throw unmovable(path, `is a position delete file in the ${format} format`);
    return this.rewrite(path, async (bytes, newPath) => {
      const source = sourceOfBytes(path, bytes);
      // The new file gets a seal, which must not vouch for damage.
      await checkParquetFile(source);
      const byPath = new Map<string, bigint[]>();
      for await (const { columns } of readParquetRows(source, { fields: [DELETED_PATH, DELETED_POSITION] })) {
        for (const [i, named] of columns[0]!.entries()) {
          const position = columns[1]![i];
          if (typeof named !== "string" || typeof position !== "bigint")
            throw corrupt(path, "has a row that names none");
          if (!byPath.get(named)?.push(position)) byPath.set(named, [position]);
        }
      }
      const groups = Array.from(byPath, ([named, positions]) => ({ path: this.moved(named), positions }));
      if (groups.length === 0) return { bytes };
      groups.sort((a, b) => compareUtf8(a.path, b.path));
      const paths = groups.flatMap((group) => group.positions.map(() => group.path));
      const columns = [
        { field: DELETED_PATH, values: paths },
        { field: DELETED_POSITION, values: groups.flatMap(({ positions }) => positions) },
      ];
      const written = await writeParquet(paths.length, columns, { path: newPath });
      return { bytes: written.bytes, bounds: [paths[0]!, paths.at(-1)!] };
    });
  }

  /** Only its footer names the data files, and that comes after the vectors, which so keep their offsets. */
  private movePuffin(path: string, bytes: Buffer): Uint8Array {
    const tail = Buffer.from(bytes.subarray(-PUFFIN_TAIL_BYTES));
    if (tail.toString("latin1", 8) !== "PFA1") throw corrupt(path, "does not end as a Puffin file does");
    if (tail.readUInt32LE(4) !== 0) throw unmovable(path, "has a compressed footer");
    const end = bytes.length - PUFFIN_TAIL_BYTES;
    const start = end - tail.readUInt32LE(0);
    const footer = Buffer.from(stringifyJson(this.movedWithin(parseJson(bytes.toString("utf8", start, end)))));
    tail.writeUInt32LE(footer.length, 0);
    return Buffer.concat([bytes.subarray(0, start), footer, tail]);
  }

  /** A backup may have done without a damaged file. It stays missing, for `serac verify` to report. */
  private isLost(path: string): boolean {
    return this.files.newPathOf(path) !== undefined && !this.files.has(path);
  }

  private rewrite(path: string, rewrite: Rewrite): Promise<Rewritten> {
    const work = async (): Promise<Rewritten> => {
      const newPath = this.files.newPathOf(path);
      if (newPath === undefined) throw unmovable(path, "lies outside the store's own folder of tables");
      if (this.isLost(path)) return { size: 0 };
      const { bytes, bounds } = await rewrite(await this.files.read(path), newPath);
      await this.files.write(path, bytes);
      return { size: bytes.length, bounds };
    };
    if (!this.rewritten.has(path)) this.rewritten.set(path, work());
    return this.rewritten.get(path)!;
  }

  private async carry(path: string): Promise<void> {
    if (!this.files.has(path)) return;
    if (!this.carried.has(path)) this.carried.set(path, this.files.carry(path));
    await this.carried.get(path);
  }
}

/** The same file always gives the same bytes. It could not have been decoded without its schema. */
function encoded(file: AvroFile, path: string): { bytes: Uint8Array } {
  return { bytes: encodeAvroFile(file.metadata["avro.schema"]!, file, seededRandom(SYNC_MARKER_SEED), path) };
}
