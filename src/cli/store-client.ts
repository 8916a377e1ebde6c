import { type OperationName, perform } from "../api/v1/endpoints.js";
import { quote, SeracError } from "../base/errors.js";
import type { Engine } from "../engine/engine.js";
import { openEngine } from "../engine/open-engine.js";
import { Service } from "../engine/service.js";
import { ROOTS_PREFIX } from "../objects/layout.js";
import { openStore } from "../storage/open-store.js";
import { BUCKETS_PREFIX } from "../vectors/layout.js";
import { Client } from "./client.js";
import { engineOptionsOf } from "./engine-options.js";
import type { StoreFlags } from "./flags.js";
import type { Reporter } from "./reporter.js";

/**
 * Serac's own API on a store, with no server, for one call at a time. Opening an engine writes to its store, so only
 * `createIndex` opens one where there is no store yet: a mistyped folder or a bad input leaves nothing behind.
 */
export class StoreClient extends Client {
  private engine: Engine | undefined;

  constructor(
    private readonly flags: StoreFlags,
    private readonly reporter: Reporter,
  ) {
    super();
  }

  async close(): Promise<void> {
    await this.engine?.close();
  }

  protected async call(name: OperationName, request: object): Promise<unknown> {
    if (!this.engine && name !== "createIndex" && !(await holdsBuckets(this.flags))) {
      throw new SeracError(
        "not_found",
        `there is no Serac data in ${quote(this.flags.store)}; load some with "serac ingest", or give --store or --endpoint`,
      );
    }
    this.engine ??= await openEngine({ ...engineOptionsOf(this.flags, this.reporter), background: false });
    return perform(new Service(this.engine), name, request);
  }
}

async function holdsBuckets(flags: StoreFlags): Promise<boolean> {
  const store = await openStore(flags.store, { endpoint: flags.s3Endpoint });
  try {
    const pages = await Promise.all([BUCKETS_PREFIX, ROOTS_PREFIX].map((prefix) => store.list(prefix, { limit: 1 })));
    return pages.some(({ objects }) => objects.length > 0);
  } finally {
    await store.close();
  }
}
