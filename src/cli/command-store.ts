import { ACCESS_PREFIX } from "../access/key-file.js";
import { quote, SeracError } from "../base/errors.js";
import { isJsonObject } from "../base/json.js";
import type { Call } from "../client/backend.js";
import type { OperationName } from "../contract/endpoints.js";
import type { Engine } from "../engine/engine.js";
import type { TableSource } from "../engine/lakehouse/sources/table-source.js";
import { openEngine } from "../engine/open-engine.js";
import { EngineBackend, type EngineSource } from "../library/engine-backend.js";
import { ROOTS_PREFIX } from "../objects/layout.js";
import { openStore } from "../storage/open-store.js";
import { refuseNonStore } from "../storage/store-marker.js";
import { TABLES_PREFIX } from "../tables/catalog/layout.js";
import type { PinnedTable } from "../tables/pinned-table.js";
import { BUCKETS_PREFIX } from "../vectors/layout.js";
import { engineOptionsOf } from "./engine-options.js";
import type { StoreFlags } from "./flags.js";
import type { Reporter } from "./reporter.js";

const CREATING: readonly OperationName[] = [
  "createIndex",
  "prepareDocuments",
  "putDocument",
  "createBucket",
  "createTable",
  "createKey",
];

/**
 * The store of a command that has no server. Only a call that makes an index, a table or a key opens an engine where there is no
 * store yet, and its probe waits for the first write: a mistyped folder or a bad input leaves nothing behind.
 */
export class CommandStore implements EngineSource {
  readonly backend = new EngineBackend(this);
  private engine: Promise<Engine> | undefined;

  /** With `background`, the indexes that it uses are flushed and merged as a server would do it. */
  constructor(
    private readonly flags: StoreFlags,
    private readonly reporter: Reporter,
    private readonly background: boolean,
  ) {}

  engineFor({ name, request: { source } }: Call): Promise<Engine> {
    // A table of Serac's own catalog cannot be in a store that does not exist yet.
    const linksOutward = name === "putLink" && isJsonObject(source) && source.bucket === undefined;
    return this.open(linksOutward || CREATING.includes(name));
  }

  async opened(): Promise<Engine | undefined> {
    // Whoever asked for an engine that did not open has been told why.
    return this.engine?.catch(() => undefined);
  }

  async readTable(source: TableSource, use: (table: PinnedTable) => Promise<void>): Promise<void> {
    return (await this.open(false)).lakehouse.sources.read(source, use);
  }

  private async open(mayCreate: boolean): Promise<Engine> {
    const { flags, reporter, background } = this;
    if (!this.engine && !mayCreate && !(await holdsBuckets(flags))) {
      throw new SeracError(
        "not_found",
        `there is no Serac data in ${quote(flags.store)}; make some with "serac ingest" or "serac table create", or give --store or --endpoint`,
      );
    }
    return (this.engine ??= openEngine({ ...engineOptionsOf(flags, reporter), background, defersProbe: true }));
  }
}

async function holdsBuckets(flags: StoreFlags): Promise<boolean> {
  const store = await openStore(flags.store, { endpoint: flags.s3Endpoint });
  try {
    const prefixes = [BUCKETS_PREFIX, ROOTS_PREFIX, TABLES_PREFIX, ACCESS_PREFIX];
    const [, ...pages] = await Promise.all([
      refuseNonStore(store),
      ...prefixes.map((prefix) => store.list(prefix, { limit: 1 })),
    ]);
    return pages.some(({ objects }) => objects.length > 0);
  } finally {
    await store.close();
  }
}
