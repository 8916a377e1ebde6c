import { quote, refuse } from "../../base/errors.js";
import { FIRST_PARTITION_FIELD_ID } from "../avro/schema.js";
import { acceptsType, isTransform, type PartitionField, type Transform } from "../partition.js";
import { isFixedType, type NestedField, pathToField } from "../schema.js";
import { defaultSpec, type TableMetadata } from "../table-metadata.js";
import { formatType } from "./column-syntax.js";
import { allPathsOf, findPath, nameOfPath } from "./field-paths.js";
import { parsePartitionTerm } from "./partition-syntax.js";

interface Term {
  readonly sourceId: number;
  readonly column: string;
  readonly transform: Transform;
}

const TIME_TRANSFORMS: readonly Transform[] = ["year", "month", "day", "hour"];

/**
 * The fields of the spec that `partitionBy` describes, for a new table or for the next spec of `metadata`. A field that
 * any earlier spec had keeps its id, as the spec asks.
 */
export function partitionFieldsFor(
  partitionBy: readonly string[],
  columns: readonly NestedField[],
  metadata?: TableMetadata,
): PartitionField[] {
  const terms = partitionBy.map((text) => bindTerm(text, columns));
  checkDistinct(terms);
  // In version 1, a field that was dropped stays in place for ever, and only the current spec's are in use.
  const isVersion1 = metadata?.["format-version"] === 1;
  const everUsed = metadata?.["partition-specs"].flatMap(({ fields }) => fields) ?? [];
  const reusable = isVersion1 ? defaultSpec(metadata).fields : everUsed;
  let lastId = Math.max(metadata?.["last-partition-id"] ?? 0, FIRST_PARTITION_FIELD_ID - 1);
  const columnNames = new Set(allPathsOf(columns).map(nameOfPath));
  const idsByName = new Map(everUsed.map((field) => [field.name, field["field-id"]]));

  const fields = terms.map(({ sourceId, column, transform }): PartitionField => {
    const earlier = reusable.findLast((field) => field["source-id"] === sourceId && field.transform === transform);
    const id = earlier?.["field-id"] ?? ++lastId;
    let name = earlier?.name ?? column + suffixOf(transform);
    const isTaken = (): boolean =>
      (idsByName.get(name) ?? id) !== id || (columnNames.has(name) && !(transform === "identity" && name === column));
    while (isTaken()) name += "_";
    idsByName.set(name, id);
    return { "source-id": sourceId, "field-id": id, name, transform };
  });
  if (!isVersion1) return fields;
  const inPlace = reusable.map(
    (old): PartitionField =>
      fields.find((field) => field["field-id"] === old["field-id"]) ?? { ...old, transform: "void" },
  );
  return [...inPlace, ...fields.filter((field) => !inPlace.includes(field))];
}

function suffixOf(transform: Transform): string {
  return transform === "identity" ? "" : `_${transform.replace("truncate", "trunc").replace(/\[(\d+)\]/, "_$1")}`;
}

function bindTerm(text: string, columns: readonly NestedField[]): Term {
  const { column: written, transform } = parsePartitionTerm(text);
  if (!isTransform(transform)) refuse(`the number in ${quote(text)} must be from 1 to 2147483647`);
  const path = findPath(columns, written);
  const { id, type } = path.at(-1)!;
  const column = nameOfPath(path);
  if (!pathToField(columns, id))
    refuse(`column ${quote(column)} is in a list or a map, so it cannot be partitioned by`);
  if (typeof type !== "string" || !(transform === "void" || acceptsType(transform, type))) {
    refuse(`column ${quote(column)} holds ${formatType(type)}, which cannot be partitioned by ${transform}`);
  }
  // Iceberg's Java library takes a fixed value in a manifest for bytes with a length.
  if (transform === "identity" && isFixedType(type)) {
    refuse(`Spark cannot read a table that is partitioned by a fixed value; use bucket(N, ${column})`);
  }
  return { sourceId: id, column, transform };
}

/** Iceberg's Java library refuses a spec with two units of time on one column. */
function checkDistinct(terms: readonly Term[]): void {
  const seen = new Map<string, Transform>();
  for (const { sourceId, column, transform } of terms) {
    const role = `${sourceId} ${TIME_TRANSFORMS.includes(transform) ? "time" : transform}`;
    if (seen.has(role)) {
      refuse(`column ${quote(column)} is partitioned by both ${seen.get(role)} and ${transform}; keep one of them`);
    }
    seen.set(role, transform);
  }
}
