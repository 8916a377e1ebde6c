import { isDeepStrictEqual } from "node:util";
import { quote, refuse } from "../../base/errors.js";
import type { TableCommit } from "../catalog/catalog.js";
import type { Properties } from "../catalog/records.js";
import type { PartitionField } from "../partition.js";
import { type NestedField, pathToField, sameFields } from "../schema.js";
import { currentSchema, defaultSpec, type TableMetadata } from "../table-metadata.js";
import type { TableRequirement } from "../updates/requirements.js";
import { LAST_ADDED, type TableUpdate } from "../updates/updates.js";
import { type ColumnChange, evolveColumns } from "./evolve-schema.js";
import { partitionFieldsFor } from "./evolve-spec.js";
import { allPathsOf, nameOfPath } from "./field-paths.js";
import { COLUMN_MODE_PREFIX } from "./metrics-modes.js";

export interface Alteration {
  readonly columns?: readonly ColumnChange[];
  /** All of the next spec, by the columns' names after their changes. */
  readonly partitionBy?: readonly string[];
  readonly set?: Properties;
  readonly unset?: readonly string[];
}

/** One commit for all of an alteration. Undefined if the table is that way already. */
export function planAlteration(metadata: TableMetadata, alteration: Alteration): TableCommit | undefined {
  const [schema, spec] = [currentSchema(metadata), defaultSpec(metadata)];
  let lastColumnId = metadata["last-column-id"];
  const fields = evolveColumns(schema.fields, alteration.columns ?? [], () => ++lastColumnId);
  const { partitionBy } = alteration;
  const partitionFields = partitionBy ? partitionFieldsFor(partitionBy, fields, metadata) : spec.fields;

  const updates: TableUpdate[] = [];
  if (!sameFields(schema.fields, fields)) {
    checkUses(metadata, fields, partitionFields);
    updates.push(
      { action: "add-schema", schema: { ...schema, fields }, "last-column-id": lastColumnId },
      { action: "set-current-schema", "schema-id": LAST_ADDED },
    );
  }
  if (!isDeepStrictEqual(partitionFields, spec.fields)) {
    updates.push(
      { action: "add-spec", spec: { fields: partitionFields } },
      { action: "set-default-spec", "spec-id": LAST_ADDED },
    );
  }
  const requirements: TableRequirement[] = [
    { type: "assert-current-schema-id", "current-schema-id": schema["schema-id"] },
    { type: "assert-last-assigned-field-id", "last-assigned-field-id": metadata["last-column-id"] },
    { type: "assert-default-spec-id", "default-spec-id": spec["spec-id"] },
    { type: "assert-last-assigned-partition-id", "last-assigned-partition-id": metadata["last-partition-id"] },
  ];
  updates.push(...propertyUpdates(metadata, fields, alteration));
  return updates.length > 0 ? { requirements, updates } : undefined;
}

/** Refuses columns that leave a partition field, the sort order or the identifier without its source. */
function checkUses(metadata: TableMetadata, fields: readonly NestedField[], spec: readonly PartitionField[]): void {
  const schema = currentSchema(metadata);
  const need = (id: number | undefined, use: string): void => {
    const before = id === undefined ? undefined : pathToField(schema.fields, id);
    if (before && !pathToField(fields, id!)) refuse(`column ${quote(nameOfPath(before))} cannot be dropped: ${use}`);
  };
  for (const field of spec) need(field["source-id"], "the table is partitioned by it");
  for (const field of metadata["partition-specs"].flatMap((one) => one.fields)) {
    need(field["source-id"], "the table was once partitioned by it, and DuckDB cannot read a table without it");
  }
  const order = metadata["sort-orders"].find((one) => one["order-id"] === metadata["default-sort-order-id"]);
  for (const field of order?.fields ?? []) need(field["source-id"], "the table is sorted by it");
  for (const id of schema["identifier-field-ids"] ?? []) {
    need(id, "it identifies the table's rows");
    const path = pathToField(fields, id);
    if (path?.some(({ required }) => !required)) {
      refuse(`column ${quote(nameOfPath(path))} identifies the table's rows, so it must stay required`);
    }
  }
  const idsByName = new Map(allPathsOf(fields).map((path) => [nameOfPath(path), path.at(-1)!.id]));
  for (const { name, transform, "source-id": sourceId } of spec) {
    const isOwn = (transform === "identity" || transform === "void") && idsByName.get(name) === sourceId;
    if (idsByName.has(name) && !isOwn) refuse(`a column cannot be named ${quote(name)}, as a partition field is`);
  }
}

function propertyUpdates(
  metadata: TableMetadata,
  fields: readonly NestedField[],
  alteration: Alteration,
): TableUpdate[] {
  const given = alteration.set ?? {};
  const both = alteration.unset?.find((name) => Object.hasOwn(given, name));
  if (both !== undefined) refuse(`the property ${quote(both)} is both set and unset`);
  const moved = movedModes(metadata, fields);
  const set = { ...moved.set, ...given };
  const removals = [...moved.unset, ...(alteration.unset ?? [])].filter((name) =>
    Object.hasOwn(metadata.properties, name),
  );

  const updates: TableUpdate[] = [];
  if (removals.length > 0) updates.push({ action: "remove-properties", removals });
  if (Object.keys(set).length > 0) updates.push({ action: "set-properties", updates: set });
  return updates;
}

/** A column's mode of metrics goes by its name, and may be what keeps its values out of the manifests. */
function movedModes(metadata: TableMetadata, fields: readonly NestedField[]): { set: Properties; unset: string[] } {
  const moved: { set: Record<string, string>; unset: string[] } = { set: {}, unset: [] };
  for (const before of allPathsOf(currentSchema(metadata).fields)) {
    const property = COLUMN_MODE_PREFIX + nameOfPath(before);
    const mode = metadata.properties[property];
    if (mode === undefined) continue;
    const after = allPathsOf(fields).find((path) => path.at(-1)!.id === before.at(-1)!.id);
    if (after && nameOfPath(after) === nameOfPath(before)) continue;
    moved.unset.push(property);
    if (after) moved.set[COLUMN_MODE_PREFIX + nameOfPath(after)] = mode;
  }
  return moved;
}
