import { quote, SeracError } from "../base/errors.js";
import type { Engine } from "../engine/engine.js";
import { openEngine } from "../engine/open-engine.js";
import type {
  CreateIndexRequest,
  Operations,
  OptimizeRequest,
  QueryReply,
  QueryRequest,
  StatusReply,
  UpsertReply,
  UpsertRequest,
} from "../engine/operations.js";
import { Service } from "../engine/service.js";
import { openStore } from "../storage/open-store.js";
import { BUCKETS_PREFIX } from "../vectors/layout.js";
import type { IndexName } from "../vectors/root.js";
import { engineOptionsOf } from "./engine-options.js";
import type { StoreFlags } from "./flags.js";
import type { Reporter } from "./reporter.js";

/**
 * Serac's own API on a store, with no server, for one call at a time. Opening an engine writes to its store, so only
 * `createIndex` opens one where there is no store yet: a mistyped folder or a bad input leaves nothing behind.
 */
export class StoreClient implements Operations {
  private engine: Engine | undefined;

  constructor(
    private readonly flags: StoreFlags,
    private readonly reporter: Reporter,
  ) {}

  async query(request: QueryRequest): Promise<QueryReply> {
    return (await this.onExistingStore()).query(request);
  }

  async createIndex(request: CreateIndexRequest): Promise<StatusReply> {
    return (await this.onAnyStore()).createIndex(request);
  }

  async status(name: IndexName): Promise<StatusReply> {
    return (await this.onExistingStore()).status(name);
  }

  async upsert(request: UpsertRequest): Promise<UpsertReply> {
    return (await this.onExistingStore()).upsert(request);
  }

  async flush(name: IndexName): Promise<StatusReply> {
    return (await this.onExistingStore()).flush(name);
  }

  async optimize(request: OptimizeRequest): Promise<StatusReply> {
    return (await this.onExistingStore()).optimize(request);
  }

  async close(): Promise<void> {
    await this.engine?.close();
  }

  private async onAnyStore(): Promise<Service> {
    this.engine ??= await openEngine({ ...engineOptionsOf(this.flags, this.reporter), background: false });
    return new Service(this.engine);
  }

  private async onExistingStore(): Promise<Service> {
    if (this.engine || (await holdsBuckets(this.flags))) return this.onAnyStore();
    throw new SeracError(
      "not_found",
      `there is no Serac data in ${quote(this.flags.store)}; load some with "serac ingest", or give --store or --endpoint`,
    );
  }
}

async function holdsBuckets(flags: StoreFlags): Promise<boolean> {
  const store = await openStore(flags.store, { endpoint: flags.s3Endpoint });
  try {
    return (await store.list(BUCKETS_PREFIX, { limit: 1 })).objects.length > 0;
  } finally {
    await store.close();
  }
}
