import type { OperationName } from "./endpoints.js";

/** The operations of `/v1` that honour security labels and tenant filters. A caller that has either may use no other. */
export const RESTRICTED_OPERATIONS: ReadonlySet<OperationName> = new Set<OperationName>([
  ...(["query", "queryBatch", "count", "recall", "exportArrow"] as const),
  ...(["retrieve", "answer", "streamAnswer", "readSource"] as const),
  ...(["listIndexes", "status", "listFields", "snapshots"] as const),
  ...(["upsert", "update", "delete", "replace", "loadArrow"] as const),
  ...(["prepareDocuments", "putDocument", "deleteDocument"] as const),
  ...(["listBuckets", "listObjects", "getObject", "putObject", "deleteObject"] as const),
  ...(["getEmbeddingPolicy", "bucketStatus"] as const),
  ...(["createToken", "whoAmI"] as const),
]);
