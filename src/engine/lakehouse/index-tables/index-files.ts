import { LRUCache } from "lru-cache";
import { MIB } from "../../../base/bytes.js";
import { corrupt, quote, refuse } from "../../../base/errors.js";
import { TABLE_BUCKET_SUFFIX } from "../../../objects/table-buckets.js";
import { checkRange, keyProblem } from "../../../storage/keys.js";
import type { ByteRange, Store } from "../../../storage/store.js";
import type { FileSystem, ListedFile } from "../../../tables/files/file-system.js";
import { canonicalPath, splitS3Path } from "../../../tables/files/paths.js";
import { tablePrefix } from "../../../vectors/layout.js";
import { type Translation, translateAvro, translateDeletes, translateMetadata } from "./translate.js";

const CACHE_BYTES = 64 * MIB;
const CACHED_SIZES = 100_000;
const INDEX_BUCKET = new RegExp(`^index-([0-9a-f-]{36})${TABLE_BUCKET_SUFFIX}$`);
const TRANSLATIONS: readonly (readonly [suffix: string, Translation])[] = [
  [".metadata.json", translateMetadata],
  [".avro", translateAvro],
  ["-deletes.parquet", translateDeletes],
];

export const indexLocationOf = (uuid: string): string => `s3://index-${uuid}${TABLE_BUCKET_SUFFIX}`;
export const indexIdOf = (bucket: string): string | undefined => INDEX_BUCKET.exec(bucket)?.[1];
export const isIndexBucket = (name: string): boolean => INDEX_BUCKET.test(name);

export function refuseChange(path: string): never {
  refuse(`${quote(path)} is in an index's table, whose files can only be read, by their names`);
}

interface StoredFile {
  readonly uuid: string;
  readonly key: string;
  /** Undefined for a data file, which names no other. */
  readonly translation: Translation | undefined;
}

/**
 * The table of each index as a read-only bucket, for engines that cannot follow the paths that it records. The log and
 * the segments lie outside the table's folder, and so out of reach.
 */
export class IndexFiles implements FileSystem {
  readonly canonical = canonicalPath;
  /** By key in the store. No entry is served before its source is seen to be there still: a purge deletes that. */
  private readonly translated = new LRUCache<string, Uint8Array>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (bytes) => bytes.length,
  });
  /** A bound by `max` would set aside room for all of them at the start of every node. */
  private readonly sizes = new LRUCache<string, number>({ maxSize: CACHED_SIZES, sizeCalculation: () => 1 });
  private readonly underWay = new Map<string, Promise<Uint8Array>>();

  constructor(private readonly store: Store) {}

  async read(path: string, range?: ByteRange): Promise<Uint8Array> {
    if (range) checkRange(path, range);
    const file = locate(path);
    if (file?.translation && (await this.isStored(file))) {
      const bytes = await this.translate(file, file.translation);
      return range ? bytes.subarray(range.offset, range.offset + range.length) : bytes;
    }
    const object = file && !file.translation ? await this.store.get(file.key, range) : undefined;
    if (!object) throw corrupt(path, "is missing");
    return object.bytes;
  }

  async stat(path: string): Promise<ListedFile | undefined> {
    const file = locate(path);
    const found = file && (await this.store.head(file.key));
    if (!found) return undefined;
    return {
      path,
      sizeBytes: file.translation ? await this.sizeOf(path) : found.size,
      modifiedAtMs: found.modifiedAtMs,
    };
  }

  readonly write = async (path: string): Promise<void> => refuseChange(path);
  readonly delete = this.write;
  readonly list = refuseChange;

  private async isStored({ key }: StoredFile): Promise<boolean> {
    if (await this.store.head(key)) return true;
    this.translated.delete(key);
    return false;
  }

  private async sizeOf(path: string): Promise<number> {
    const file = locate(path);
    if (!file?.translation) throw corrupt(path, "is no file of an index's metadata or deletes");
    return this.sizes.get(file.key) ?? (await this.translate(file, file.translation)).length;
  }

  private async translate(file: StoredFile, translation: Translation): Promise<Uint8Array> {
    const { key } = file;
    const known = this.translated.get(key) ?? this.underWay.get(key);
    if (known) return known;
    const work = this.translateAnew(file, translation).finally(() => this.underWay.delete(key));
    this.underWay.set(key, work);
    return work;
  }

  private async translateAnew({ uuid, key }: StoredFile, translation: Translation): Promise<Uint8Array> {
    const source = await this.store.get(key);
    if (!source) throw corrupt(key, "is missing");
    const prefix = `/${tablePrefix(uuid)}`;
    // The store may have been moved since, so whatever comes before the table's own folder is dropped.
    const move = (path: string): string => {
      const at = path.lastIndexOf(prefix);
      if (at < 0) throw corrupt(key, `names ${quote(path)}, which is outside its table`);
      return indexLocationOf(uuid) + path.slice(at + prefix.length);
    };
    const bytes = await translation(key, source.bytes, { move, sizeOf: (path) => this.sizeOf(path) });
    this.translated.set(key, bytes);
    this.sizes.set(key, bytes.length);
    return bytes;
  }
}

/** Undefined if no file of a table can have that name. */
function locate(path: string): StoredFile | undefined {
  const { bucket = "", key: name = "" } = splitS3Path(path) ?? {};
  const uuid = INDEX_BUCKET.exec(bucket)?.[1] ?? refuse(`${quote(path)} is not in an index's table`);
  const key = `${tablePrefix(uuid)}/${name}`;
  if (keyProblem(key)) return undefined;
  return { uuid, key, translation: TRANSLATIONS.find(([suffix]) => name.endsWith(suffix))?.[1] };
}
