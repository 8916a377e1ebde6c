// Which part of the engine does each operation. It loads nothing of HTTP, so the embedded library uses it too.
import { TransformStream } from "node:stream/web";
import { ANYONE, type Caller } from "../../access/caller.js";
import { quote, refuse } from "../../base/errors.js";
import { parseInstant } from "../../base/instants.js";
import type { Api, ArrowExport, SendDocumentRequest } from "../../contract/api.js";
import { accessOperations } from "../../engine/access-service.js";
import { BrowseService } from "../../engine/browse-service.js";
import { type BulkExportRequest, exportStream, loadStream } from "../../engine/bulk.js";
import type { PutDocumentRequest } from "../../engine/document-operations.js";
import { DocumentService } from "../../engine/document-service.js";
import type { Engine } from "../../engine/engine.js";
import type { Lakehouse } from "../../engine/lakehouse/lakehouse.js";
import { RagService } from "../../engine/rag-service.js";
import { Service } from "../../engine/service.js";

/** The requests must have passed `checkRequest`. No method needs a `this`. */
export function apiOf(engine: Engine, caller: Caller = ANYONE): Api {
  const service = new Service(engine);
  const documents = new DocumentService(engine);
  return {
    ...searchesOf(engine),
    ...methodsOf(service, "recall", "stats"),
    ...methodsOf(service, "createIndex", "status", "flush", "optimize", "snapshots", "createTag", "deleteTag"),
    ...methodsOf(service, "upsert", "update", "delete", "replace"),
    ...methodsOf(documents, "prepareDocuments", "deleteDocument"),
    putDocument: async (request, options) => documents.putDocument({ ...documentOf(request), signal: options?.signal }),
    loadArrow: (request) =>
      loadStream(engine, service, { bucket: request.bucket, index: request.index }, request.read()),
    exportArrow: (request, options) => exportArrow(engine, request, options?.signal),
    ...browsing(engine),
    ...accessOperations(engine.keys, caller),
    ...tableOperations(engine.lakehouse),
    ...maintenanceOperations(engine.lakehouse),
    ...linkOperations(engine.lakehouse),
  };
}

type Search = "query" | "queryBatch" | "count" | "retrieve" | "answer" | "streamAnswer" | "readSource";

/** Cheap enough to make for one request, as the whole is not. */
export function searchesOf(engine: Engine): Pick<Api, Search> {
  return {
    query: (request) => new Service(engine).query(request),
    queryBatch: (request) => new Service(engine).queryBatch(request),
    count: (request) => new Service(engine).count(request),
    retrieve: (request) => new RagService(engine).retrieve(request),
    answer: (request, options) => new RagService(engine).answer(request, options),
    streamAnswer: (request, options) => new RagService(engine).streamAnswer(request, options),
    readSource: (request) => new RagService(engine).readSource(request),
  };
}

function methodsOf<Owner extends Pick<Api, Name>, Name extends keyof Api>(
  owner: Owner,
  ...names: Name[]
): Pick<Api, Name> {
  const forward = (name: Name) => (request: never, options: never) => owner[name](request, options);
  // Each is the owner's method of that name.
  return Object.fromEntries(names.map((name): [Name, unknown] => [name, forward(name)])) as Pick<Api, Name>;
}

function browsing(engine: Engine) {
  const { policies } = engine;
  const browse = new BrowseService(engine);
  return {
    ...methodsOf(browse, "listIndexes", "deleteIndex", "listFields", "listBuckets", "createBucket"),
    ...methodsOf(browse, "listObjects", "putObject", "getObject", "deleteObject"),
    ...methodsOf(policies, "setEmbeddingPolicy", "getEmbeddingPolicy", "deleteEmbeddingPolicy", "bucketStatus"),
    ...methodsOf(policies, "listFailed", "listSkipped", "retry", "listDerived", "purge"),
  };
}

function tableOperations({ tables }: Lakehouse) {
  return {
    listTables: () => tables.list({}),
    listBucketTables: (name) => tables.list(name),
    createTable: (request) => tables.create(request),
    describeTable: (name) => tables.describe(name),
    dropTable: (name) => tables.drop(name),
    renameTable: (request) => tables.rename(request),
    alterTable: (request) => tables.alter(request),
    appendRows: (request) => tables.append(request),
    stagePart: (request) => tables.stagePart(request),
    deleteRows: (request) => tables.deleteRows(request),
    scanTable: (request) => tables.scan(request),
    tableHistory: (name) => tables.history(name),
    setTableTag: (request) => tables.setRef("tag", request),
    removeTableTag: (request) => tables.removeRef("tag", request),
    setTableBranch: (request) => tables.setRef("branch", request),
    removeTableBranch: (request) => tables.removeRef("branch", request),
    rollBackTable: (request) => tables.rollBack(request),
  } satisfies Partial<Api>;
}

function maintenanceOperations({ tables, maintenance }: Lakehouse) {
  return {
    tableHealth: async (name) => maintenance.health(await tables.idToMaintain(name)),
    maintainTable: async (request) => maintenance.run(await tables.idToMaintain(request), request),
    getTableMaintenance: async (name) => maintenance.configureTable(await tables.idToMaintain(name)),
    setTableMaintenance: async ({ bucket, table, ...change }) =>
      maintenance.configureTable(await tables.idToMaintain({ bucket, table }), change),
    getBucketMaintenance: ({ bucket }) => maintenance.configureBucket(bucket),
    setBucketMaintenance: ({ bucket, ...change }) => maintenance.configureBucket(bucket, change),
  } satisfies Partial<Api>;
}

function linkOperations({ links }: Lakehouse) {
  return {
    putLink: (request) => links.link(request),
    getLink: (name) => links.status(name),
    syncLink: (name) => links.sync(name),
    deleteLink: (name) => links.unlink(name),
  } satisfies Partial<Api>;
}

function documentOf({ modified, metadata = {}, tags = {}, ...document }: SendDocumentRequest): PutDocumentRequest {
  const timeMs = (time: string): number =>
    Math.floor(Number(parseInstant(time) ?? refuse(`"modified" must be an ISO time, not ${quote(time)}`)) / 1000);
  const modifiedAtMs = modified === undefined ? undefined : timeMs(modified);
  return { ...document, modifiedAtMs, metadata: Object.entries(metadata), tags: Object.entries(tags) };
}

/** The export pushes its bytes, and each waits here until the reader asks for it. */
function exportArrow(engine: Engine, request: BulkExportRequest, signal?: AbortSignal): Promise<ArrowExport> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let fail = reject;
    const { readable: body, writable } = new TransformStream<Uint8Array, Uint8Array>({
      start: (stream) => void (fail = (error) => (reject(error), stream.error(error))),
    });
    const writer = writable.getWriter();
    const giveUp = (): void => fail(signal?.reason);
    signal?.addEventListener("abort", giveUp);
    exportStream(engine, request, (bytes, tables) => {
      resolve({ body, ...(tables && { tables }) });
      return writer.write(bytes);
    })
      .then(() => writer.close())
      .catch(fail)
      .finally(() => signal?.removeEventListener("abort", giveUp));
  });
}
