import type { ListedFile } from "../files/file-system.js";
import { rowToJsonOf } from "../json/flat-fields.js";
import { mappingByName } from "../scan/parquet/name-mapping.js";
import { readParquetRows } from "../scan/parquet/read-rows.js";
import type { IcebergType, NestedField, StructType } from "../schema.js";
import { type Action, parseAction, parseActionLines } from "./actions.js";
import type { Checkpoint } from "./log-listing.js";
import { type DeltaFolder, logPath, resolveUri } from "./paths.js";

/** What is read of a checkpoint in Parquet. Its `remove` rows serve only VACUUM. */
const COLUMNS = ((): readonly NestedField[] => {
  let id = 0;
  const struct = (members: Record<string, IcebergType>): StructType => ({
    type: "struct",
    fields: Object.entries(members).map(([name, type]) => ({ id: ++id, name, required: false, type })),
  });
  const texts = (): IcebergType => ({ type: "list", "element-id": ++id, element: "string", "element-required": false });
  const textMap = (): IcebergType => {
    return { type: "map", "key-id": ++id, key: "string", "value-id": ++id, value: "string", "value-required": false };
  };
  const deletionVector = struct({
    storageType: "string",
    pathOrInlineDv: "string",
    offset: "long",
    sizeInBytes: "long",
    cardinality: "long",
  });
  return struct({
    add: struct({
      path: "string",
      size: "long",
      modificationTime: "long",
      partitionValues: textMap(),
      stats: "string",
      deletionVector,
    }),
    metaData: struct({
      id: "string",
      format: struct({ provider: "string" }),
      schemaString: "string",
      partitionColumns: texts(),
      configuration: textMap(),
    }),
    protocol: struct({ minReaderVersion: "long", readerFeatures: texts() }),
    sidecar: struct({ path: "string", sizeInBytes: "long" }),
  }).fields;
})();

const REQUEST = { fields: COLUMNS, nameMapping: mappingByName(COLUMNS), ignoreFieldIds: true };

/** The actions of a checkpoint of any kind, and of its sidecars, some at a time. */
export async function* readCheckpoint(table: DeltaFolder, { parts }: Checkpoint): AsyncGenerator<Action[]> {
  const sidecars: ListedFile[] = [];
  for (const part of parts) {
    for await (const actions of actionsIn(table, part)) {
      for (const { sidecar } of actions) {
        if (!sidecar) continue;
        const path = resolveUri(table, sidecar.path, logPath(table, "_sidecars"));
        sidecars.push({ path, sizeBytes: sidecar.sizeInBytes });
      }
      yield actions;
    }
  }
  for (const sidecar of sidecars) yield* actionsIn(table, sidecar);
}

async function* actionsIn({ files }: DeltaFolder, { path, sizeBytes }: ListedFile): AsyncGenerator<Action[]> {
  if (path.endsWith(".json")) {
    yield (await parseActionLines(path, await files.read(path))).filter(({ remove }) => !remove);
    return;
  }
  const whole = COLUMNS.map((column) => ({ ...column, columnId: column.id, steps: [] }));
  const rowOf = rowToJsonOf(
    whole,
    COLUMNS.map(({ id }) => id),
    "omit",
  );
  const source = { path, sizeBytes, read: files.read.bind(files, path) };
  for await (const { positions, columns } of readParquetRows(source, REQUEST)) {
    yield positions.map((_, row) => parseAction(path, rowOf(columns, row)));
  }
}
