import type { OperationName } from "../api/v1/endpoints.js";
import type { Operation } from "../api/v1/lakehouse/operation.js";
import type {
  DocumentOperations,
  DocumentRequest,
  PrepareDocumentsReply,
  PrepareDocumentsRequest,
  PutDocumentReply,
  PutDocumentRequest,
} from "../engine/document-operations.js";
import type { Operations } from "../engine/operations.js";

/** Serac's own API, for a client that treats all operations alike. */
export abstract class Client implements Operations, DocumentOperations {
  readonly query = this.forward("query");
  readonly queryBatch = this.forward("queryBatch");
  readonly createIndex = this.forward("createIndex");
  readonly status = this.forward("status");
  readonly count = this.forward("count");
  readonly recall = this.forward("recall");
  readonly upsert = this.forward("upsert");
  readonly update = this.forward("update");
  readonly delete = this.forward("delete");
  readonly replace = this.forward("replace");
  readonly snapshots = this.forward("snapshots");
  readonly createTag = this.forward("createTag");
  readonly deleteTag = this.forward("deleteTag");
  readonly flush = this.forward("flush");
  readonly optimize = this.forward("optimize");
  readonly stats = this.forward("stats");

  /** An operation on tables. */
  abstract run<Request extends object, Reply>(operation: Operation<Request, Reply>, request: Request): Promise<Reply>;

  abstract prepareDocuments(request: PrepareDocumentsRequest): Promise<PrepareDocumentsReply>;
  abstract putDocument(request: PutDocumentRequest): Promise<PutDocumentReply>;
  abstract deleteDocument(request: DocumentRequest): Promise<{ readonly deleted: number }>;

  /** Resolves to the reply of the operation with that name. */
  protected abstract call(name: OperationName, request: object): Promise<unknown>;

  private forward<Name extends OperationName>(name: Name): Operations[Name] {
    // In the end the service makes the reply, and it implements the same interface.
    return ((request: object) => this.call(name, request)) as Operations[Name];
  }
}
