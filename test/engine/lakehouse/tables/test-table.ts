import type { Json } from "../../../../src/base/json.js";
import type { CreateTableRequest, ScanTableRequest } from "../../../../src/engine/lakehouse/tables/requests.js";
import { MemoryStore } from "../../../../src/storage/memory-store.js";
import { testEngine } from "../../../support/engines.js";

export const TABLE = { bucket: "lake", table: "shop.orders" };
const NAME = { bucket: "lake", namespace: ["shop"], name: "orders" };

export const rowsOf = (...ids: number[]): Json[] => ids.map((id) => ({ id, region: id % 2 ? "odd" : "even" }));

/** One node's view of the table. */
export async function testNode(store: MemoryStore) {
  const { tables, catalog, locations } = (await testEngine({ store })).lakehouse;
  return {
    store,
    tables,
    catalog,
    files: locations.files,
    load: () => catalog.loadTable(NAME),
    append: (...ids: number[]) => tables.append({ ...TABLE, rows: rowsOf(...ids) }),
    deleteWhere: (where: string) => tables.deleteRows({ ...TABLE, where }),
    async ids(request: Partial<ScanTableRequest> = {}) {
      const { rows } = await tables.scan({ ...TABLE, limit: 10_000, ...request });
      return rows.map(({ id }) => Number(id)).sort((a, b) => a - b);
    },
    /** Of every file below the table's location. */
    async paths() {
      const paths: string[] = [];
      for await (const { path } of locations.files.list((await catalog.getTable(NAME)).location)) paths.push(path);
      return paths;
    },
  };
}

export type TestNode = Awaited<ReturnType<typeof testNode>>;

/** A node on a new store, with an empty table. */
export async function testTable(definition: Partial<CreateTableRequest> = {}) {
  const node = await testNode(new MemoryStore());
  await node.tables.create({ ...TABLE, columns: ["id int not null, region string"], ...definition });
  return node;
}

/** Lets `rival` commit between the moment at which the node has written its next snapshot and that of its commit. */
export function beforeNextCommit({ catalog }: TestNode, rival: () => Promise<unknown>): void {
  const { commit } = catalog;
  catalog.commit = async (...request) => {
    catalog.commit = commit;
    await rival();
    return catalog.commit(...request);
  };
}
