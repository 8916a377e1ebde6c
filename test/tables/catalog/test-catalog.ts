import { expect } from "vitest";
import { refuse } from "../../../src/base/errors.js";
import { newId } from "../../../src/base/ids.js";
import { seededRandom } from "../../../src/base/random.js";
import type { Runtime } from "../../../src/base/runtime.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import type { Store } from "../../../src/storage/store.js";
import { Catalog, type TableDefinition, type TableRef } from "../../../src/tables/catalog/catalog.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";
import { type DataFile, isLive } from "../../../src/tables/manifest.js";
import { entriesOf, manifestsOf, type OpenTable } from "../../../src/tables/open-table.js";
import { DEFAULT_TABLE_SETTINGS } from "../../../src/tables/settings.js";
import { currentSnapshot } from "../../../src/tables/table-metadata.js";
import { produceSnapshot } from "../../../src/tables/write/produce-snapshot.js";
import { DEFAULT_SETTINGS } from "../../../src/vectors/settings.js";
import { SteppedClock } from "../../engine/stepped-clock.js";

export const ALLOWED = "memory://store/lake";
export const DB = { bucket: "shop", namespace: ["db"] };
export const T = { ...DB, name: "t" };
export const DEFINITION: TableDefinition = {
  schema: { type: "struct", "schema-id": 0, fields: [{ id: 1, name: "id", required: true, type: "long" }] },
};
/** As much of a Parquet file as the catalog looks at. */
export const PARQUET = Buffer.from("PAR1footer\x06\0\0\0PAR1", "latin1");

export const failure = (code: string, message: RegExp | string = "") => ({
  code,
  message: expect.stringMatching(message),
});

/** One node's catalog, whose tables may lie below `ALLOWED`. */
export function catalogOn(store: Store, runtime: Runtime) {
  const released: string[] = [];
  const errors: unknown[] = [];
  const catalog = new Catalog({
    store,
    runtime,
    logSettings: DEFAULT_SETTINGS,
    settings: DEFAULT_TABLE_SETTINGS,
    places: {
      files: storeFiles(store),
      newLocation: async (id) => `${ALLOWED}/made/${id}`,
      follow: async (location) => location,
      isOutside: () => false,
      release: async (location) => void released.push(location),
      check: async (location) => void (location.startsWith(`${ALLOWED}/`) || refuse(`${location} is not allowed`)),
    },
    background: true,
    onError: (_, error) => void errors.push(error),
  });
  return { catalog, released, errors };
}

/** With the namespace `DB`, and a second node on the same store. */
export async function testCatalog() {
  const clock = new SteppedClock();
  const store = new MemoryStore(clock);
  const node = catalogOn(store, { clock, random: seededRandom(1) });
  await node.catalog.createNamespace(DB, {}, { makeBucket: true });
  const files = storeFiles(store);
  const pathsBelow = async (folder: string) => {
    const paths: string[] = [];
    for await (const { path } of files.list(folder)) paths.push(path);
    return paths;
  };
  return {
    ...node,
    other: catalogOn(store, { clock, random: seededRandom(2) }).catalog,
    clock,
    store,
    files,
    pathsBelow,
  };
}

export async function writeFile({ files, metadata }: OpenTable, runtime: Runtime, more: Partial<DataFile> = {}) {
  const file: DataFile = {
    content: 0,
    file_path: `${metadata.location}/data/${newId(runtime)}.parquet`,
    file_format: "PARQUET",
    partition: {},
    record_count: 1,
    file_size_in_bytes: PARQUET.length,
    column_sizes: null,
    value_counts: null,
    null_value_counts: null,
    nan_value_counts: null,
    lower_bounds: null,
    upper_bounds: null,
    key_metadata: null,
    split_offsets: null,
    equality_ids: null,
    sort_order_id: null,
    referenced_data_file: null,
    ...more,
  };
  await files.write(file.file_path, PARQUET);
  return { specId: 0, file };
}

/** Writes all that an append of one file needs, and commits nothing. */
export async function prepareAppend(catalog: Catalog, ref: TableRef, more: Partial<DataFile> = {}) {
  const { runtime } = catalog.context;
  // As a client, which can write anywhere.
  const table = { ...(await catalog.loadTable(ref)), files: catalog.context.places.files };
  const added = await writeFile(table, runtime, more);
  const produced = await produceSnapshot(table, runtime, { operation: "append", added: [added] });
  return { ...produced, added, dataPath: added.file.file_path };
}

export async function append(catalog: Catalog, ref: TableRef, more: Partial<DataFile> = {}) {
  return catalog.commit(ref, (await prepareAppend(catalog, ref, more)).commit);
}

export const setProperties = (updates: Record<string, string>) => ({
  requirements: [],
  updates: [{ action: "set-properties" as const, updates }],
});

export async function livePaths({ files, metadata }: OpenTable) {
  const snapshot = currentSnapshot(metadata);
  const paths: string[] = [];
  for (const manifest of snapshot ? await manifestsOf(files, snapshot) : []) {
    paths.push(...(await entriesOf(files, manifest)).filter(isLive).map((entry) => entry.data_file.file_path));
  }
  return paths.sort();
}
