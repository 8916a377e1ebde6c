import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { LRUCache } from "lru-cache";
import { MIB } from "../../base/bytes.js";
import { hasCode, quote, refuse, SeracError } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import type { FileSystem } from "../files/file-system.js";
import { canonicalFolder, canonicalPath, folderAround, isWithin } from "../files/paths.js";
import { decodeTableMetadata, encodeTableMetadata, type TableMetadata } from "../table-metadata.js";
import { withoutEndSlash } from "../updates/apply-updates.js";
import { checkCharacters } from "./check-names.js";
import { blameRequest, CatalogError, describeTable } from "./errors.js";
import { type Admissions, confinedFiles, METADATA_PATH, pathPropertiesOf, reachOf } from "./reach.js";
import type { TableRecord } from "./records.js";
import type { CatalogContext, CatalogTable } from "./requests.js";

const MAX_METADATA_BYTES = 64 * MIB;
/** By the size of the JSON. */
const CACHE_BYTES = 2 * MAX_METADATA_BYTES;
const CACHED_TABLES = 4096;
const GZIP_RATIO = 10;
const MAX_LOCATION_LENGTH = 2048;

/** Where writers put this table's files. */
export function writeLocationsOf({ location, properties }: TableMetadata): string[] {
  return [location, ...pathPropertiesOf(properties)].map(withoutEndSlash);
}

/** Reads and writes tables' metadata files, and keeps the latest of each table parsed. */
export class MetadataFiles {
  private readonly latest = new LRUCache<string, { readonly path: string; readonly metadata: TableMetadata }>({
    max: CACHED_TABLES,
    maxSize: CACHE_BYTES,
  });
  /** What is decoded from files is kept by their reader, so a table keeps the same one. */
  private readonly readers = new LRUCache<string, FileSystem>({ max: CACHED_TABLES });

  constructor(private readonly context: CatalogContext) {}

  /** Reaches only the table's own places. */
  filesOf(record: TableRecord): FileSystem {
    const key = reachOf(record).join("\n");
    let files = this.readers.get(key);
    if (!files) this.readers.set(key, (files = confinedFiles(this.context.places, record)));
    return files;
  }

  async open(record: TableRecord): Promise<CatalogTable> {
    const files = this.filesOf(record);
    const { metadataLocation } = record;
    if (metadataLocation === undefined) {
      const message = `${describeTable(record.name)} has no metadata yet; set its metadata location through S3 Tables`;
      throw new CatalogError("no_table", message);
    }
    const cached = this.latest.get(record.id);
    if (cached?.path === metadataLocation) return { record, files, metadataLocation, metadata: cached.metadata };
    const bytes = await this.context.places.files.read(metadataLocation);
    const metadata = decodeTableMetadata(metadataLocation, bytes);
    const table = { record, files, metadataLocation, metadata };
    this.remember(table, bytes.length * (bytes[0] === 0x1f ? GZIP_RATIO : 1));
    return table;
  }

  remember({ record, metadataLocation: path, metadata }: CatalogTable, sizeBytes: number): void {
    this.latest.set(record.id, { path, metadata }, { size: sizeBytes });
  }

  /** One that a request names. */
  async readForeign(path: string): Promise<TableMetadata> {
    await this.checkLocation(folderAround(path));
    const { files } = this.context.places;
    const sizeBytes = (await files.stat(path))?.sizeBytes ?? 0;
    if (sizeBytes > MAX_METADATA_BYTES) refuse(`${quote(path)} is too large for a metadata file: ${sizeBytes} bytes`);
    return files
      .read(path)
      .then((bytes) => decodeTableMetadata(path, bytes))
      .catch(blameRequest);
  }

  /** With its locations admitted and checked. */
  async readToRegister(path: string, admissions: Admissions): Promise<TableMetadata> {
    await admissions.admit(folderAround(path), "read");
    const metadata = await this.readForeign(path);
    for (const location of writeLocationsOf(metadata)) await admissions.admit(location, "write");
    await this.checkLocations(metadata).catch((error: unknown) => {
      if (!hasCode(error, "invalid") || isWithin(canonicalPath(path), canonicalFolder(metadata.location))) throw error;
      refuse(
        `${error.message}. The metadata file lies elsewhere: if the table was copied or moved, rewrite its paths first, as Spark's rewrite_table_path does, or give its folder to "serac link" or "serac ingest"`,
      );
    });
    return metadata;
  }

  /** Those that `base` has were checked before. */
  async checkLocations(metadata: TableMetadata, base?: TableMetadata): Promise<void> {
    const checked = base ? writeLocationsOf(base) : [];
    for (const location of writeLocationsOf(metadata)) {
      if (!checked.includes(location)) await this.checkLocation(location);
    }
  }

  async checkLocation(location: string): Promise<void> {
    checkCharacters("location", location);
    if (location.length > MAX_LOCATION_LENGTH) refuse(`a location has at most ${MAX_LOCATION_LENGTH} characters`);
    await this.context.places.check(location);
  }

  /** Under a new name, as Iceberg's catalogs make them. */
  async write(metadata: TableMetadata, previous?: string): Promise<{ path: string; sizeBytes: number }> {
    const { properties, location } = metadata;
    const isGzip = properties["write.metadata.compression-codec"]?.toLowerCase() === "gzip";
    const version = Number(/\/(\d{1,15})-[^/]*$/.exec(previous ?? "")?.[1] ?? -1) + 1;
    const folder = withoutEndSlash(properties[METADATA_PATH] ?? `${withoutEndSlash(location)}/metadata`);
    const name = `${String(version).padStart(5, "0")}-${newId(this.context.runtime)}${isGzip ? ".gz" : ""}`;
    const path = `${folder}/${name}.metadata.json`;
    const json = encodeTableMetadata(metadata, path);
    if (json.length > MAX_METADATA_BYTES) {
      refuse(`the table's metadata would take ${json.length} bytes, over ${MAX_METADATA_BYTES}; expire some snapshots`);
    }
    try {
      await this.context.places.files.write(path, isGzip ? await promisify(gzip)(json) : json);
    } catch (cause) {
      if (!hasCode(cause, "unknown_outcome")) throw cause;
      throw new SeracError("unavailable", `the store did not confirm "${path}", so the table is unchanged`, { cause });
    }
    return { path, sizeBytes: json.length };
  }

  /** Files that nothing leads to. If this fails, orphan cleanup finds them. */
  async discard(paths: readonly string[]): Promise<void> {
    const { places } = this.context;
    for (const path of paths) {
      await places.files.delete(path).catch((error: unknown) => this.context.onError(`deleting "${path}"`, error));
    }
  }
}
