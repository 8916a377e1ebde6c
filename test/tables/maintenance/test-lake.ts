import { type Clock, systemClock } from "../../../src/base/clock.js";
import type { JsonObject } from "../../../src/base/json.js";
import { systemRandom } from "../../../src/base/random.js";
import type { EngineOptions } from "../../../src/engine/open-engine.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { Inventories } from "../../../src/tables/maintenance/inventory.js";
import { testEngine } from "../../support/engines.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const NAME = { bucket: "lake", table: "sales.orders" };
/** For `vi.waitFor`. */
export const PATIENTLY = { timeout: 200_000, interval: 20 };

/** The real time, which a test can move ahead. Timers are not hastened. */
export class SkippingClock implements Clock {
  private aheadMs = 0;
  readonly sleep = systemClock.sleep;
  readonly schedule = systemClock.schedule;

  now() {
    return Date.now() + this.aheadMs;
  }

  skip(ms: number) {
    this.aheadMs += ms;
  }
}

export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => from + i);

export interface LakeOptions<C extends Clock> extends Partial<EngineOptions> {
  readonly clock?: C;
  readonly partitionBy?: string[];
  readonly properties?: Record<string, string>;
  readonly location?: string;
}

/** A node with one table. A row's other columns follow from its id. */
export async function testLake<C extends Clock = SkippingClock>(options: LakeOptions<C> = {}) {
  const { clock = new SkippingClock() as Clock as C, partitionBy, properties, location, ...rest } = options;
  const store = rest.store ?? new MemoryStore(clock);
  const openNode = (more: Partial<EngineOptions> = {}) =>
    testEngine({ diskCacheBytes: 0, runtime: { clock, random: systemRandom }, ...rest, store, ...more });
  const engine = await openNode();
  const { tables, catalog, maintenance } = engine.lakehouse;
  const columns = ["id int not null, part int, note string"];
  await tables.create({ ...NAME, columns, partitionBy, properties, location });
  const { id } = await catalog.getTable({ bucket: "lake", namespace: ["sales"], name: "orders" });
  const load = () => catalog.loadTable({ id });
  const { record } = await load();
  const { files } = engine.lakehouse.locations;
  const scan = async (selector: { ref?: string; snapshot?: string } = {}) =>
    (await tables.scan({ ...NAME, ...selector, limit: 100_000 })).rows;
  return {
    ...{ engine, openNode, clock, tables, catalog, maintenance, id, load, files, scan, location: record.location },
    append: async (ids: number[], branch?: string) =>
      (await tables.append({ ...NAME, rows: ids.map(rowOf), branch })).snapshot!,
    remove: (where: string) => tables.deleteRows({ ...NAME, where }),
    ids: async (selector?: Parameters<typeof scan>[0]) =>
      (await scan(selector)).map((row) => Number(row.id)).sort((a, b) => a - b),
    inventory: async () => new Inventories().of(await load()),
    stored: async (folder = "") => {
      const paths: string[] = [];
      for await (const { path } of files.list(record.location + folder)) paths.push(path);
      return paths;
    },
  };
}

export type Lake = Awaited<ReturnType<typeof testLake<SkippingClock>>>;

export function rowOf(id: number): JsonObject {
  return { id, part: id % 3, note: `row ${id}` };
}
