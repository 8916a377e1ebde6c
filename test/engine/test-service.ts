import type { CreateIndexRequest, QueryRequest } from "../../src/engine/operations.js";
import type { Engine } from "../../src/engine/engine.js";
import { Service } from "../../src/engine/service.js";
import { DOCS, keysOf, type NodeOptions, testNode } from "./test-node.js";

/** A node whose index DOCS, of four dimensions, was made through Serac's own API. */
export async function indexedNode(request: Partial<CreateIndexRequest> = {}, options: NodeOptions = {}) {
  const engine = await testNode(options);
  await new Service(engine).createIndex({ ...DOCS, dimension: 4, metric: "euclidean", ...request });
  return engine;
}

export type Query = Omit<QueryRequest, "bucket" | "index">;

export const ORIGIN = [0, 0, 0, 0];

export const ask = (engine: Engine, request: Query) => engine.query({ ...DOCS, ...request });

export const keysFor = async (engine: Engine, request: Query) => keysOf((await ask(engine, request)).hits);

export const keysWhere = (engine: Engine, where: string) => keysFor(engine, { where, topK: 10_000 });

export const columns = (types: Record<string, string>) => Object.entries(types).map(([name, type]) => ({ name, type }));
