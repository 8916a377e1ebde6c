import type { Operations } from "../../engine/operations.js";

export type OperationName = keyof Operations;

interface Endpoint {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** Below `/v1`. Each `:name` is a property of the request; the others make up the body. */
  readonly path: string;
  /** Of a success; 200 by default. */
  readonly status?: number;
}

const INDEX = "/indexes/:bucket/:index";

/** Where each operation is served. The server and the client both go by it. */
export const ENDPOINTS: Readonly<Record<OperationName, Endpoint>> = {
  query: { method: "POST", path: "/query" },
  queryBatch: { method: "POST", path: "/query/batch" },
  createIndex: { method: "POST", path: "/indexes", status: 201 },
  status: { method: "GET", path: INDEX },
  count: { method: "POST", path: `${INDEX}/count` },
  recall: { method: "POST", path: `${INDEX}/recall` },
  upsert: { method: "POST", path: `${INDEX}/upsert` },
  update: { method: "POST", path: `${INDEX}/update` },
  delete: { method: "POST", path: `${INDEX}/delete` },
  replace: { method: "POST", path: `${INDEX}/replace` },
  snapshots: { method: "GET", path: `${INDEX}/snapshots` },
  createTag: { method: "PUT", path: `${INDEX}/tags/:tag` },
  deleteTag: { method: "DELETE", path: `${INDEX}/tags/:tag`, status: 204 },
  flush: { method: "POST", path: `${INDEX}/flush` },
  optimize: { method: "POST", path: `${INDEX}/optimize` },
  stats: { method: "POST", path: "/stats" },
};

// The table has these keys and no others.
export const OPERATION_NAMES = Object.keys(ENDPOINTS) as OperationName[];

/** Runs an operation by its name. The caller vouches that the request is one of that operation's. */
export function perform(operations: Operations, name: OperationName, request: object): Promise<unknown> {
  // The compiler cannot pair a name with its request's type.
  return operations[name](request as never);
}
