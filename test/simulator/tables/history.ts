// What the catalog held at each moment, and every file that a table ever had, so that the past can be judged afterwards.
import { Ledger } from "../../../src/storage/ledger/ledger.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { LEDGER_KEYS, TABLES, TABLES_PREFIX } from "../../../src/tables/catalog/layout.js";
import type { TableRecord } from "../../../src/tables/catalog/records.js";
import type { FileSystem } from "../../../src/tables/files/file-system.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";
import { type OpenTable, openTable } from "../../../src/tables/open-table.js";
import type { Cluster } from "../cluster.js";
import { SETTINGS } from "../node.js";
import type { Observer } from "../observed-store.js";

export interface CatalogMoment {
  readonly atMs: number;
  /** By id. */
  readonly tables: ReadonlyMap<string, TableRecord>;
}

export interface TableVersion extends OpenTable {
  /** The moment at which it was committed. */
  readonly at: number;
  readonly atMs: number;
}

export class CatalogHistory implements Observer {
  readonly moments: CatalogMoment[] = [{ atMs: 0, tables: new Map() }];
  readonly archive: FileSystem;
  /** By path. */
  readonly deletedAtMs = new Map<string, number>();
  private readonly copies: MemoryStore;
  private readonly ledger: Ledger;
  private readonly opened = new Map<string, OpenTable>();

  constructor(private readonly cluster: Cluster) {
    const { store, runtime } = cluster;
    this.copies = Object.assign(new MemoryStore(runtime.clock), { url: store.url });
    this.archive = storeFiles(this.copies);
    this.ledger = new Ledger({ store, runtime, settings: SETTINGS }, LEDGER_KEYS);
    store.observers.push(this);
  }

  get now() {
    return this.moments.length - 1;
  }

  async written(key: string, bytes: Uint8Array, isConditional: boolean) {
    if (key.startsWith(`${TABLES_PREFIX}data/`)) await this.copies.put(key, bytes);
    if (!isConditional || !key.startsWith(LEDGER_KEYS.dataPrefix)) return;
    const tables = new Map<string, TableRecord>();
    await this.ledger.read(async (records) => {
      for await (const [id, record] of records.scan(TABLES)) tables.set(id, record);
    });
    this.moments.push({ atMs: this.cluster.scheduler.nowMs, tables });
  }

  deleted(key: string) {
    const path = `${this.copies.url}/${key}`;
    if (!this.deletedAtMs.has(path)) this.deletedAtMs.set(path, this.cluster.scheduler.nowMs);
  }

  async open(path: string) {
    if (!this.opened.has(path)) this.opened.set(path, await openTable(this.archive, path));
    return this.opened.get(path)!;
  }

  /** Oldest first. */
  async versionsOf(tableId: string) {
    const versions: TableVersion[] = [];
    for (const [at, { atMs, tables }] of this.moments.entries()) {
      const path = tables.get(tableId)?.metadataLocation;
      if (path && path !== versions.at(-1)?.metadataLocation) versions.push({ ...(await this.open(path)), at, atMs });
    }
    return versions;
  }
}
