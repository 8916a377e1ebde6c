import { LRUCache } from "lru-cache";
import { hasCode, refuse, SeracError } from "../../base/errors.js";
import type { Runtime } from "../../base/runtime.js";
import { S3Store } from "../../storage/s3-store.js";
import type { FileSystem } from "../files/file-system.js";
import { canonicalPath } from "../files/paths.js";
import { storeFiles } from "../files/store-files.js";
import type { OpenTable } from "../open-table.js";
import type { CatalogDefinition } from "./definition.js";
import { type LoadedTable, type RemoteName, RestClient } from "./rest-client.js";
import { credentialLifeMs, type StorageAccess, storageAccessTo } from "./storage-access.js";

interface Known {
  readonly loaded: LoadedTable;
  readonly renewAtMs: number;
}

/** What this node keeps of one table. */
interface Remembered {
  readonly name: RemoteName;
  readonly files: FileSystem;
  known?: Known;
  renewal?: Promise<Known>;
}

const MAX_TABLES = 64;
/** A client that falls out needs no closing: its idle sockets time out. */
const MAX_CLIENTS = 64;

/** Reads the tables of another Iceberg REST catalog. */
export class RemoteCatalog {
  private readonly client: RestClient;
  private readonly tables = new LRUCache<string, Remembered>({ max: MAX_TABLES });
  private readonly stores = new LRUCache<string, S3Store>({ max: MAX_CLIENTS });

  /** `allowed` serves every file for which the catalog gives no credentials. */
  constructor(
    private readonly definition: CatalogDefinition,
    private readonly allowed: FileSystem,
    private readonly runtime: Runtime,
  ) {
    this.client = new RestClient(definition, runtime);
  }

  /** One request, which is answered without a body if the table is unchanged and the catalog has ETags. */
  async open(name: RemoteName): Promise<OpenTable> {
    const key = JSON.stringify([...name.namespace, name.name]);
    const table: Remembered = this.tables.get(key) ?? { name, files: this.filesOf(() => table) };
    const { metadata, metadataLocation } = (await this.load(table)).loaded;
    this.tables.set(key, table);
    return { files: table.files, metadataLocation, metadata };
  }

  async close(): Promise<void> {
    this.client.close();
    await Promise.all([...this.stores.values()].map((store) => store.close()));
  }

  private async load(table: Remembered): Promise<Known> {
    const nowMs = this.runtime.clock.now();
    // A 304 brings no new credentials.
    const known = table.known && nowMs < table.known.renewAtMs ? table.known : undefined;
    const loaded = await this.client.loadTable(table.name, known?.loaded);
    if (loaded === known?.loaded) return known;
    return (table.known = { loaded, renewAtMs: nowMs + credentialLifeMs(loaded, nowMs) });
  }

  private filesOf(table: () => Remembered): FileSystem {
    const reach = async <T>(path: string, use: (files: FileSystem) => Promise<T>): Promise<T> => {
      const access = storageAccessTo(path, await this.withFreshCredentials(table()), this.definition);
      if (access) return use(storeFiles(this.storeFor(access)));
      return use(this.allowed).catch((cause: unknown) => {
        if (!hasCode(cause, "invalid")) throw cause;
        const message = `${this.client.label} gives no S3 credentials for its table's files, and ${cause.message}`;
        throw new SeracError("invalid", message, { cause });
      });
    };
    const readOnly = (): never => refuse(`Serac only reads the files that the tables of ${this.client.label} name`);
    return {
      read: (path, range) => reach(path, (files) => files.read(path, range)),
      stat: (path) => reach(path, (files) => files.stat(path)),
      canonical: canonicalPath,
      list: readOnly,
      write: readOnly,
      delete: readOnly,
    };
  }

  /** A long read outlasts the credentials that it began with. */
  private async withFreshCredentials(table: Remembered): Promise<LoadedTable> {
    if (table.known && this.runtime.clock.now() < table.known.renewAtMs) return table.known.loaded;
    table.renewal ??= this.load(table).finally(() => (table.renewal = undefined));
    return (await table.renewal).loaded;
  }

  private storeFor(access: StorageAccess): S3Store {
    const key = JSON.stringify(access);
    const store = this.stores.get(key) ?? new S3Store({ ...access, runtime: this.runtime });
    this.stores.set(key, store);
    return store;
  }
}
