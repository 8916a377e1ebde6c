import { refuse } from "../../base/errors.js";
import { FIRST_PARTITION_FIELD_ID } from "../avro/schema.js";
import type { SortOrder } from "../metadata-shapes.js";
import type { IcebergType, NestedField, Schema } from "../schema.js";
import { FORMAT_VERSION, type TableMetadata } from "../table-metadata.js";
import { applyUpdate, checkSnapshotSchemas, finish } from "./apply-updates.js";
import { Draft } from "./draft.js";
import { parseFormatVersion, VERSION_PROPERTY, withoutReserved } from "./properties.js";
import { checkTypesKnown } from "./schemas.js";
import { checkRefs, refsOf } from "./snapshots.js";
import { checkDefaultsFit } from "./specs.js";
import { LAST_ADDED, type NewPartitionField, type TableUpdate } from "./updates.js";

/** Field ids are assigned afresh, as Iceberg's catalogs do. `format-version` among the properties chooses the version. */
export interface TableDefinition {
  readonly schema: Schema;
  readonly partitionFields?: readonly NewPartitionField[];
  readonly sortOrder?: SortOrder;
  readonly properties?: Readonly<Record<string, string>>;
  readonly location?: string;
}

/** What a new table has unless it is given another. */
export interface TableOrigin {
  readonly uuid: string;
  readonly location: string;
  readonly nowMs: number;
}

const UNSET = -1;

export function newTableMetadata(definition: TableDefinition, origin: TableOrigin): TableMetadata {
  const { partitionFields = [], sortOrder, properties = {}, location = origin.location } = definition;
  const { schema, freshIdOf } = withFreshIds(definition.schema);
  const partition = partitionFields.map(({ name, transform, "source-id": id }) => ({
    "source-id": freshIdOf(id, "partitioned"),
    name,
    transform,
  }));
  const order = (sortOrder?.fields ?? []).map((field) => ({
    ...field,
    "source-id": freshIdOf(field["source-id"], "sorted"),
  }));
  return metadataFromUpdates(
    [
      { action: "add-schema", schema },
      { action: "set-current-schema", "schema-id": LAST_ADDED },
      { action: "add-spec", spec: { fields: partition } },
      { action: "set-default-spec", "spec-id": LAST_ADDED },
      { action: "add-sort-order", "sort-order": { "order-id": 0, fields: order } },
      { action: "set-default-sort-order", "sort-order-id": LAST_ADDED },
      { action: "set-location", location },
      { action: "set-properties", updates: properties },
    ],
    origin,
  );
}

/** The table that a commit with `assert-create` describes. Its ids stay, since its files are written already. */
export function metadataFromUpdates(updates: readonly TableUpdate[], origin: TableOrigin): TableMetadata {
  const draft = new Draft(emptyMetadata(firstVersionOf(updates), origin), Math.floor(origin.nowMs));
  for (const update of updates) {
    applyUpdate(
      draft,
      update.action === "set-properties" ? { ...update, updates: withoutReserved(update.updates) } : update,
    );
  }
  const { metadata } = draft;
  if (metadata["current-schema-id"] === UNSET) refuse("a new table needs add-schema and set-current-schema");
  if (metadata["default-spec-id"] === UNSET) {
    if (metadata["partition-specs"].length > 0) refuse("a new table with a partition spec needs set-default-spec");
    applyUpdate(draft, { action: "add-spec", spec: { fields: [] } });
    applyUpdate(draft, { action: "set-default-spec", "spec-id": LAST_ADDED });
  }
  if (metadata["default-sort-order-id"] === UNSET) {
    applyUpdate(draft, { action: "set-default-sort-order", "sort-order-id": 0 });
  }
  draft.set("table-uuid", metadata["table-uuid"] || origin.uuid);
  checkDefaultsFit(draft.metadata);
  checkSnapshotSchemas(draft.metadata);
  checkRefs(draft.metadata);
  return finish(draft);
}

function firstVersionOf(updates: readonly TableUpdate[]): TableMetadata["format-version"] {
  const upgrade = updates.find((update) => update.action === "upgrade-format-version");
  const properties = updates.find((update) => update.action === "set-properties");
  return parseFormatVersion(upgrade?.["format-version"] ?? properties?.updates[VERSION_PROPERTY] ?? FORMAT_VERSION);
}

function emptyMetadata(version: TableMetadata["format-version"], { location }: TableOrigin): TableMetadata {
  return {
    "format-version": version,
    "table-uuid": "",
    location,
    "last-sequence-number": 0,
    "last-updated-ms": 0,
    "last-column-id": 0,
    schemas: [],
    "current-schema-id": UNSET,
    "partition-specs": [],
    "default-spec-id": UNSET,
    "last-partition-id": FIRST_PARTITION_FIELD_ID - 1,
    "sort-orders": [],
    "default-sort-order-id": UNSET,
    properties: {},
    refs: refsOf([]),
    snapshots: [],
    "snapshot-log": [],
    "metadata-log": [],
    ...(version >= 3 && { "next-row-id": 0 }),
  };
}

/** In the order of Iceberg's libraries: a struct's own fields come before all that lies within them. */
function withFreshIds(given: Schema): { schema: Schema; freshIdOf(id: number | undefined, use: string): number } {
  checkTypesKnown(given);
  const fresh = new Map<number | undefined, number[]>();
  let lastId = 0;
  const assign = (id: number): number => {
    if (!fresh.has(id)) fresh.set(id, []);
    fresh.get(id)?.push(++lastId);
    return lastId;
  };
  const renumber = (fields: readonly NestedField[]): NestedField[] =>
    fields
      .map((field) => ({ ...field, id: assign(field.id) }))
      .map((field) => ({ ...field, type: within(field.type) }));
  const within = (type: IcebergType): IcebergType => {
    if (typeof type === "string") return type;
    if (type.type === "struct") return { ...type, fields: renumber(type.fields) };
    if (type.type === "list")
      return { ...type, "element-id": assign(type["element-id"]), element: within(type.element) };
    const ids = { "key-id": assign(type["key-id"]), "value-id": assign(type["value-id"]) };
    return { ...type, ...ids, key: within(type.key), value: within(type.value) };
  };
  const freshIdOf = (id: number | undefined, use: string): number => {
    const ids = fresh.get(id);
    if (ids?.length !== 1) refuse(`the table is ${use} by field id ${id}, so exactly one column must have that id`);
    return ids[0]!;
  };
  const fields = renumber(given.fields);
  const identifiers = given["identifier-field-ids"]?.map((id) => freshIdOf(id, "keyed"));
  return {
    schema: { type: "struct", "schema-id": 0, fields, ...(identifiers && { "identifier-field-ids": identifiers }) },
    freshIdOf,
  };
}
