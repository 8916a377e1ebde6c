import { z } from "zod";
import { type OperationName, perform } from "../api/v1/endpoints.js";
import type { Operation } from "../api/v1/lakehouse/operation.js";
import { parseBody } from "../api/v1/schemas.js";
import { quote, SeracError } from "../base/errors.js";
import type {
  DocumentRequest,
  PrepareDocumentsReply,
  PrepareDocumentsRequest,
  PutDocumentReply,
  PutDocumentRequest,
} from "../engine/document-operations.js";
import { DocumentService } from "../engine/document-service.js";
import type { Engine } from "../engine/engine.js";
import type { TableSource } from "../engine/lakehouse/sources/table-source.js";
import { openEngine } from "../engine/open-engine.js";
import { Service } from "../engine/service.js";
import { ROOTS_PREFIX } from "../objects/layout.js";
import { openStore } from "../storage/open-store.js";
import { TABLES_PREFIX } from "../tables/catalog/layout.js";
import type { PinnedTable } from "../tables/pinned-table.js";
import { BUCKETS_PREFIX } from "../vectors/layout.js";
import { Client } from "./client.js";
import { engineOptionsOf } from "./engine-options.js";
import type { StoreFlags } from "./flags.js";
import type { Reporter } from "./reporter.js";

/**
 * Serac's own API on a store, with no server. Opening an engine writes to its store, so only a call that makes an index
 * or a table opens one where there is no store yet: a mistyped folder or a bad input leaves nothing behind.
 */
export class StoreClient extends Client {
  private engine: Promise<Engine> | undefined;

  /** With `background`, the indexes that it uses are flushed and merged as a server would do it. */
  constructor(
    private readonly flags: StoreFlags,
    private readonly reporter: Reporter,
    private readonly background = false,
  ) {
    super();
  }

  async prepareDocuments(request: PrepareDocumentsRequest): Promise<PrepareDocumentsReply> {
    return new DocumentService(await this.open(true)).prepareDocuments(request);
  }

  async putDocument(request: PutDocumentRequest): Promise<PutDocumentReply> {
    return new DocumentService(await this.open(true)).putDocument(request);
  }

  async deleteDocument(request: DocumentRequest): Promise<{ deleted: number }> {
    return new DocumentService(await this.open(false)).deleteDocument(request);
  }

  async run<Request extends object, Reply>(operation: Operation<Request, Reply>, request: Request): Promise<Reply> {
    // A bad request is refused in the words that a server would use. The other properties are those of the path.
    parseBody(z.object(operation.body), request);
    return operation.run((await this.open(operation.mayCreateStore ?? false)).lakehouse, request);
  }

  async readTable(source: TableSource, use: (table: PinnedTable) => Promise<void>): Promise<void> {
    return (await this.open(false)).lakehouse.sources.read(source, use);
  }

  async close(): Promise<void> {
    // Whoever asked for an engine that did not open has been told why.
    await (await this.engine?.catch(() => undefined))?.close();
  }

  protected async call(name: OperationName, request: object): Promise<unknown> {
    return perform(new Service(await this.open(name === "createIndex")), name, request);
  }

  private async open(mayCreate: boolean): Promise<Engine> {
    const { flags, reporter, background } = this;
    if (!this.engine && !mayCreate && !(await holdsBuckets(flags))) {
      throw new SeracError(
        "not_found",
        `there is no Serac data in ${quote(flags.store)}; make some with "serac ingest" or "serac table create", or give --store or --endpoint`,
      );
    }
    return (this.engine ??= openEngine({ ...engineOptionsOf(flags, reporter), background, defersProbe: !background }));
  }
}

async function holdsBuckets(flags: StoreFlags): Promise<boolean> {
  const store = await openStore(flags.store, { endpoint: flags.s3Endpoint });
  try {
    const pages = await Promise.all(
      [BUCKETS_PREFIX, ROOTS_PREFIX, TABLES_PREFIX].map((prefix) => store.list(prefix, { limit: 1 })),
    );
    return pages.some(({ objects }) => objects.length > 0);
  } finally {
    await store.close();
  }
}
