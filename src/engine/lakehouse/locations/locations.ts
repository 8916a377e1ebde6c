import { hasKind } from "../../../objects/errors.js";
import { isTableBucket } from "../../../objects/table-buckets.js";
import { TABLES_PREFIX } from "../../../tables/catalog/layout.js";
import type { Places } from "../../../tables/catalog/places.js";
import type { FileSystem } from "../../../tables/files/file-system.js";
import { canonicalFolder, splitS3Path } from "../../../tables/files/paths.js";
import { routedFiles } from "../../../tables/files/routed-files.js";
import { storeFiles } from "../../../tables/files/store-files.js";
import type { LakehouseContext } from "../context.js";
import { AllowedLocations, checkS3Key, inOtherStore, notAllowed } from "./allowed-locations.js";
import { bucketFiles } from "./bucket-files.js";
import { ownS3Config, storeS3Config } from "./client-config.js";
import { HiddenBuckets } from "./hidden-buckets.js";
import { OwnData } from "./own-data.js";

function checkNotInOtherStore(path: string): void {
  const refusal = inOtherStore(path);
  if (refusal) throw refusal;
}

/** Where tables may lie, and the way to their files. */
export class Locations implements Places {
  readonly files: FileSystem;
  /** Reaches only what --allow-location names: no table, index or bucket of ours. */
  readonly outsideFiles: FileSystem;
  private readonly allowed: AllowedLocations;
  private readonly hidden: HiddenBuckets;
  /** Undefined unless the store is on S3. */
  private readonly storeBucket: string | undefined;
  private readonly dataFolder: string;

  constructor(private readonly context: LakehouseContext) {
    const { store } = context.vectors;
    this.storeBucket = splitS3Path(store.url)?.bucket;
    this.dataFolder = `${store.url}/${TABLES_PREFIX}data/`;
    this.allowed = new AllowedLocations(context, new OwnData(store.url));
    this.hidden = new HiddenBuckets(context);
    this.outsideFiles = this.allowed.files;
    const [inStore, inBuckets] = [storeFiles(store), bucketFiles(context.objects)];
    this.files = routedFiles((path) => {
      // A client can put any key in our buckets, and cleanup must be able to delete it.
      if (this.ownBucketOf(path) !== undefined) return inBuckets;
      checkS3Key(path);
      if (this.isInDataFolder(path)) return inStore;
      checkNotInOtherStore(path);
      return this.outsideFiles;
    });
  }

  async newLocation(tableId: string): Promise<string> {
    return this.storeBucket === undefined ? `s3://${await this.hidden.create(tableId)}` : this.dataFolder + tableId;
  }

  async release(location: string): Promise<void> {
    const bucket = this.ownBucketOf(location);
    if (bucket === undefined || !isTableBucket(bucket) || canonicalFolder(location) !== `s3://${bucket}`) return;
    await this.hidden.remove(bucket);
  }

  /** `location` is a table's folder, or a file. */
  async check(location: string): Promise<void> {
    checkS3Key(location);
    if (this.isInDataFolder(location)) return;
    const bucket = this.ownBucketOf(location);
    if (bucket === undefined) {
      checkNotInOtherStore(location);
      return this.allowed.check(location);
    }
    await this.context.objects.buckets.get(bucket).catch((error: unknown) => {
      throw hasKind(error, "NoSuchBucket") ? notAllowed(location) : error;
    });
  }

  /** Undefined if it is outside. `home` is the location that Serac made for that table, in a store on S3. */
  placeOf(location: string): { tableId: string; home: string } | { bucket: string; key: string } | undefined {
    const folder = canonicalFolder(location);
    if (!this.isInDataFolder(folder)) return this.ownBucketOf(folder) === undefined ? undefined : splitS3Path(folder);
    const [tableId = ""] = folder.slice(this.dataFolder.length).split("/");
    return { tableId, home: this.dataFolder + tableId };
  }

  isOutside(location: string): boolean {
    return this.placeOf(location) === undefined;
  }

  follow(location: string): Promise<string> {
    return this.allowed.follow(location);
  }

  /** The properties with which an Iceberg client reaches the files at `location`. `serverUrl` is how it reached us. */
  clientConfig(location: string, serverUrl: string): Record<string, string> {
    if (!splitS3Path(location)) return {};
    return this.ownBucketOf(location) === undefined ? storeS3Config(this.context.s3) : ownS3Config(serverUrl);
  }

  /** Takes up the upkeep of the hidden buckets. */
  resume(): Promise<void> {
    return this.hidden.resume();
  }

  async close(): Promise<void> {
    await Promise.all([this.hidden.close(), this.allowed.close()]);
  }

  private isInDataFolder(path: string): boolean {
    return this.storeBucket !== undefined && canonicalFolder(path).startsWith(this.dataFolder);
  }

  /** A name that the store or an allowed prefix has is that S3 server's. Any other is of our own S3 API. */
  private ownBucketOf(path: string): string | undefined {
    const bucket = splitS3Path(path)?.bucket;
    return bucket === undefined || bucket === this.storeBucket || this.allowed.namesBucket(bucket) ? undefined : bucket;
  }
}
