// What a schema may become, so that the files written so far are still read rightly.
import { quote, refuse } from "../../base/errors.js";
import { parseDecimalType } from "../decimal.js";
import { childrenOf, describeType, type IcebergType, type NestedField, sameType, type Schema } from "../schema.js";
import { currentSchema, type TableMetadata } from "../table-metadata.js";

interface PlacedField extends NestedField {
  /** Undefined in a column. */
  readonly parentId: number | undefined;
}

/** Engines print the defaults of other types in more than one way. */
const ONE_SPELLING: readonly IcebergType[] = ["string", "int", "long", "boolean"];

export function checkSchemaChange(base: TableMetadata, schema: Schema, hasRows = base.snapshots.length > 0): void {
  const present = new Map(placed(currentSchema(base).fields).map((field) => [field.id, field]));
  for (const field of placed(schema.fields)) {
    const column = `column ${quote(field.name)} (field id ${field.id})`;
    const before = present.get(field.id);
    const earlier = before ?? (field.id <= base["last-column-id"] ? droppedField(base, field, column) : undefined);
    if (earlier) checkSameColumn(base, earlier, field, column);
    // Where its parent is new, earlier rows have a null for the parent.
    const isInEarlierRows = hasRows && (field.parentId === undefined || present.has(field.parentId));
    if (field.required && isInEarlierRows && !(before ? before.required : hasDefault(field))) {
      const advice = before ? "" : "; make it optional, or give it an initial default in format version 3";
      refuse(`${column} cannot be required: earlier rows may have no value for it${advice}`);
    }
  }
}

function placed(fields: readonly NestedField[], parentId?: number): PlacedField[] {
  return fields.flatMap((field) => [{ ...field, parentId }, ...placed(childrenOf(field.type), field.id)]);
}

/** A dropped column may come back as it was. Any other would show the dropped one's values. */
function droppedField(base: TableMetadata, { id, name }: NestedField, column: string): PlacedField {
  for (const schema of base.schemas.toReversed()) {
    const found = placed(schema.fields).find((field) => field.id === id && field.name === name);
    if (found) return found;
  }
  return refuse(`${column} takes an id that was used before; new columns begin at ${base["last-column-id"] + 1}`);
}

function checkSameColumn(base: TableMetadata, before: PlacedField, after: PlacedField, column: string): void {
  if (before.parentId !== after.parentId) refuse(`${column} cannot move into or out of a struct, list or map`);
  if (!canBecome(base, before, after.type)) {
    refuse(
      `${column} cannot change from ${describeType(before.type)} to ${describeType(after.type)}; add a column with a new id`,
    );
  }
  const isSameDefault = ONE_SPELLING.includes(after.type)
    ? (before["initial-default"] ?? null) === (after["initial-default"] ?? null)
    : hasDefault(before) === hasDefault(after);
  if (!isSameDefault) refuse(`${column} cannot change its initial default, which is the value of earlier rows`);
}

function hasDefault(field: NestedField): boolean {
  return (field["initial-default"] ?? null) !== null;
}

function canBecome(base: TableMetadata, { id, type: from }: NestedField, to: IcebergType): boolean {
  if (from === "unknown") return true;
  if (typeof from !== "string") return typeof to !== "string" && from.type === to.type;
  if (typeof to !== "string") return false;
  if (sameType(from, to) || (from === "int" && to === "long") || (from === "float" && to === "double")) return true;
  if (from === "date" && (to === "timestamp" || to === "timestamp_ns")) {
    const changesPartitions = base["partition-specs"].some(({ fields }) =>
      fields.some((field) => field["source-id"] === id && /^(?:identity|bucket)/.test(field.transform)),
    );
    return base["format-version"] >= 3 && !changesPartitions;
  }
  const [narrow, wide] = [parseDecimalType(from), parseDecimalType(to)];
  return !!narrow && !!wide && narrow.scale === wide.scale && narrow.precision <= wide.precision;
}
