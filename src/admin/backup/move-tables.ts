// A store on S3 keeps its catalog's tables under its own URL, so they move when it is restored elsewhere: to the same keys
// of another S3 store, or to the hidden buckets of a folder. A hidden bucket's paths hold in any store.
import { v5, validate } from "uuid";
import { hasCode, quote, SeracError } from "../../base/errors.js";
import { hasKind } from "../../objects/errors.js";
import { rootKey } from "../../objects/layout.js";
import { ObjectStore } from "../../objects/object-store.js";
import { isTableBucket, tableBucketOf } from "../../objects/table-buckets.js";
import type { Transaction } from "../../storage/ledger/records.js";
import { claimedBy } from "../../tables/catalog/claims.js";
import { LEDGER_KEYS, LOCATIONS, purgeKey, PURGES, SEPARATOR, TABLES } from "../../tables/catalog/layout.js";
import { formatTableName } from "../../tables/catalog/names.js";
import type { TableRecord } from "../../tables/catalog/records.js";
import { splitS3Path } from "../../tables/files/paths.js";
import { forgetRetired, retiredSnapshotsOf } from "../../tables/maintenance/retired-snapshots.js";
import { DEFAULT_SETTINGS } from "../../vectors/settings.js";
import { type CatalogContents, readContents } from "./catalog-contents.js";
import { ledgerIn } from "./copied-store.js";
import { inLanes } from "./in-lanes.js";
import { readWhole } from "./manifest.js";
import { IcebergMover, type MovingFiles } from "./move-iceberg.js";
import { patiently } from "./patient-store.js";
import { type Pieces, piecesOfCopy, PieceWriter } from "./pieces.js";
import type { RestoreContext } from "./restore-context.js";
import { folderOfKey, TABLE_DATA_PREFIX } from "./table-homes.js";

const PARALLEL_TABLES = 4;

export class TableMove {
  private readonly tables: readonly TableRecord[];
  private readonly objects: ObjectStore | undefined;
  private readonly writer: PieceWriter;
  private readonly buckets = new Map<string, Promise<unknown>>();

  private constructor(
    private readonly context: RestoreContext,
    private readonly contents: CatalogContents,
  ) {
    const { store, runtime } = context;
    const pathsOf = (table: TableRecord): string[] =>
      claimedBy(table).concat(table.metadataLocation ?? [], table.foreignFolders ?? []);
    this.tables = contents.tables.filter((table) => pathsOf(table).some((path) => this.newPathOf(path)));
    this.objects = splitS3Path(store.url) ? undefined : new ObjectStore({ store, runtime, settings: DEFAULT_SETTINGS });
    this.writer = new PieceWriter(store);
  }

  /** Undefined if every path holds in the new store. It writes nothing, and refuses what `run` could not do. */
  static async plan(context: RestoreContext): Promise<TableMove | undefined> {
    const { backup, store, runtime, manifest, entries } = context;
    const ledger = ledgerIn(backup, runtime, LEDGER_KEYS);
    const contents = await ledger.read((records) => readContents(records, manifest.source));
    const storeBucket = splitS3Path(store.url)?.bucket;
    const isHidden = (folder: string): boolean =>
      !contents.homes.keyOf(folder) && splitS3Path(folder)?.bucket === storeBucket;
    const wasOwn =
      storeBucket && storeBucket !== splitS3Path(manifest.source)?.bucket && entries.has(rootKey(storeBucket));
    if (wasOwn && contents.claims.some(({ folder }) => isHidden(folder))) {
      throw new SeracError(
        "conflict",
        `the backup has tables in a bucket named ${quote(storeBucket)}, which a store in an S3 bucket of that name would hide; restore it into another`,
      );
    }
    if ([...contents.homes.urls].every((url) => url === store.url)) return undefined;
    const move = new TableMove(context, contents);
    await move.moveFiles({ write: async () => {}, carry: async () => {} });
    return move;
  }

  /** The catalog's ledger is in the store already. It may be repeated. Gives the keys of the files that it moved. */
  async run(): Promise<Set<string>> {
    const { context, contents } = this;
    const keys = new Set<string>();
    const put = async (path: string, content: Uint8Array | (() => Pieces)): Promise<void> => {
      const key = contents.homes.keyOf(path)!;
      await patiently(context, () => this.put(key, content));
      if (!keys.has(key)) context.done(key);
      keys.add(key);
    };
    const copyOf = (path: string) => (): Pieces =>
      piecesOfCopy(context.place, context.entries.get(contents.homes.keyOf(path)!)!);
    for (const place of this.tables.flatMap(claimedBy)) await this.makeBucket(this.newPathOf(place));
    await this.moveFiles({ write: put, carry: (path) => put(path, copyOf(path)) });

    const ledger = ledgerIn(context.store, context.runtime, LEDGER_KEYS);
    await patiently(context, () => ledger.transact((transaction) => this.forgetOldPlace(transaction)));
    await inLanes(this.tables, PARALLEL_TABLES, (table) =>
      patiently(context, () => ledger.transact((transaction) => this.moveRecord(transaction, table))),
    );
    return keys;
  }

  private newPathOf(path: string): string | undefined {
    const { url } = this.context.store;
    const key = this.contents.homes.keyOf(path);
    if (key === undefined) return undefined;
    if (splitS3Path(url)) return `${url}/${key}`;
    const folder = folderOfKey(key);
    // A client may have chosen the folder's name.
    const id = validate(folder) && isTableBucket(tableBucketOf(folder)) ? folder : v5(folder, v5.URL);
    return `s3://${tableBucketOf(id)}${key.slice(TABLE_DATA_PREFIX.length + folder.length)}`;
  }

  private async moveFiles(sink: Pick<MovingFiles, "write" | "carry">): Promise<void> {
    const { backup, entries, manifest } = this.context;
    const { homes } = this.contents;
    const mover = new IcebergMover({
      ...sink,
      newPathOf: (path) => this.newPathOf(path),
      has: (path) => entries.has(homes.keyOf(path) ?? ""),
      read: (path) => readWhole(backup, homes.keyOf(path)!),
    });
    await inLanes(this.tables, PARALLEL_TABLES, async ({ name, metadataLocation }) => {
      try {
        if (metadataLocation !== undefined) await mover.moveTable(metadataLocation);
      } catch (cause) {
        const isOwnDamage = hasCode(cause, "corrupt") && homes.keyOf(cause.objectKey ?? "") !== undefined;
        if (!isOwnDamage && !hasCode(cause, "unsupported")) throw cause;
        throw new SeracError(
          "unsupported",
          `table ${quote(formatTableName(name))} cannot move: ${cause.message}. Restore to ${quote(manifest.source)}, on any S3 server, where no path changes`,
          { cause },
        );
      }
    });
  }

  /** A copy that is there already, from an earlier attempt, stays. */
  private async put(key: string, content: Uint8Array | (() => Pieces)): Promise<void> {
    const { objects } = this;
    const { store } = this.context;
    if (!objects) {
      if (content instanceof Uint8Array) return store.put(key, content);
      return (await store.head(key)) ? undefined : this.writer.put(key, content());
    }
    const path = this.newPathOf(`${[...this.contents.homes.urls][0]}/${key}`)!;
    const name = splitS3Path(path)!;
    await this.makeBucket(path);
    const found = await objects.head(name).catch((error: unknown) => {
      if (!hasKind(error, "NoSuchKey")) throw error;
    });
    if (found && !(content instanceof Uint8Array)) return;
    await objects.put({ ...name, body: content instanceof Uint8Array ? content : content() });
  }

  private async makeBucket(path: string | undefined): Promise<void> {
    const { objects } = this;
    const bucket = splitS3Path(path ?? "")?.bucket;
    if (!objects || bucket === undefined) return;
    const make = (): Promise<unknown> =>
      objects.buckets.createForTable(bucket.slice(0, -tableBucketOf("").length)).catch((error: unknown) => {
        if (!hasKind(error, "BucketAlreadyOwnedByYou")) throw error;
      });
    if (!this.buckets.has(bucket)) this.buckets.set(bucket, patiently(this.context, make));
    await this.buckets.get(bucket);
  }

  /** The files of dropped and staged tables do not move, and no purge may reach for them in the old place. */
  private forgetOldPlace(transaction: Transaction): void {
    const { claims, purges } = this.contents;
    const stays = (place: string): boolean => this.newPathOf(place) === undefined;
    for (const { key, folder } of claims) if (!stays(folder)) transaction.delete(LOCATIONS, key);
    for (const purge of purges) {
      const { ownLocation = [], metadataLocation = [], locations } = purge;
      if (locations.concat(ownLocation, metadataLocation).every(stays)) continue;
      transaction.delete(PURGES, purgeKey(purge));
      for (const { key } of claims) if (key.endsWith(SEPARATOR + purge.tableId)) transaction.delete(LOCATIONS, key);
    }
  }

  private async moveRecord(transaction: Transaction, table: TableRecord): Promise<void> {
    const { id, name, attributes, ...paths } = table;
    const moved = JSON.parse(JSON.stringify(paths), (_, value: unknown) =>
      typeof value === "string" ? (this.newPathOf(value) ?? value) : value,
    );
    transaction.put(TABLES, id, { ...moved, id, name, attributes });
    for (const { key, folder } of this.contents.claims) {
      const place = key.endsWith(SEPARATOR + id) ? this.newPathOf(folder) : undefined;
      if (place !== undefined) transaction.put(LOCATIONS, place + SEPARATOR + id, { state: "live" });
    }
    await forgetRetired(transaction, id, await retiredSnapshotsOf(transaction, id));
  }
}
