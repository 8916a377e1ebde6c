// Partition specs and sort orders: both are transforms of the current schema's columns.
import { quote, refuse } from "../../base/errors.js";
import { FIRST_PARTITION_FIELD_ID } from "../avro/schema.js";
import type { SortOrder } from "../metadata-shapes.js";
import { isTransform, isValidSource, type PartitionField, type Transform } from "../partition.js";
import { describeType, type NestedField, pathToField } from "../schema.js";
import { currentSchema, defaultSpec, type TableMetadata } from "../table-metadata.js";
import { type Draft, nextId, without } from "./draft.js";
import type { NewPartitionField, NewSpec } from "./updates.js";

const UNSORTED_ID = 0;

const specIdsOf = ({ metadata }: Draft): number[] => metadata["partition-specs"].map((spec) => spec["spec-id"]);
const orderIdsOf = ({ metadata }: Draft): number[] => metadata["sort-orders"].map((order) => order["order-id"]);

export function addSpec(draft: Draft, spec: NewSpec): void {
  const specs = draft.metadata["partition-specs"];
  const same = specs.find(({ fields }) =>
    sameLists(fields, spec.fields, (a, b) => sameTerm(a, b) && a.name === b.name),
  );
  const id = same?.["spec-id"] ?? nextId(specIdsOf(draft), 0);
  draft.lastAdded.set("partition spec", id);
  if (same) return;
  const fields = spec.fields.map((field, position) => numbered(draft, field, position));
  checkPartitionFields(fields, columnsOf(draft));
  draft.set("partition-specs", [...specs, { "spec-id": id, fields }]);
}

export function setDefaultSpec(draft: Draft, id: number): void {
  draft.set("default-spec-id", draft.resolve("partition spec", id, specIdsOf(draft)));
}

export function removeSpecs(draft: Draft, ids: readonly number[]): void {
  const { "default-spec-id": current, "partition-specs": specs } = draft.metadata;
  const removed = new Set(ids);
  if (removed.has(current)) refuse(`partition spec ${current} is the default one, and cannot be removed`);
  draft.set(
    "partition-specs",
    without(specs, (spec) => removed.has(spec["spec-id"])),
  );
}

export function addSortOrder(draft: Draft, order: SortOrder): void {
  const orders = draft.metadata["sort-orders"];
  const same = orders.find(({ fields }) =>
    sameLists(
      fields,
      order.fields,
      (a, b) => sameTerm(a, b) && a.direction === b.direction && a["null-order"] === b["null-order"],
    ),
  );
  const id = same?.["order-id"] ?? (order.fields.length > 0 ? nextId(orderIdsOf(draft), 1) : UNSORTED_ID);
  draft.lastAdded.set("sort order", id);
  if (same) return;
  for (const field of order.fields) checkTerm("sorted", field, columnsOf(draft));
  draft.set("sort-orders", [...orders, { ...order, "order-id": id }]);
}

export function setDefaultSortOrder(draft: Draft, id: number): void {
  if (id === UNSORTED_ID) addSortOrder(draft, { "order-id": id, fields: [] });
  draft.set("default-sort-order-id", draft.resolve("sort order", id, orderIdsOf(draft)));
}

/** Refuses a current schema that the default spec or sort order does not fit. */
export function checkDefaultsFit(metadata: TableMetadata): void {
  const columns = currentSchema(metadata).fields;
  checkPartitionFields(defaultSpec(metadata).fields, columns);
  const order = metadata["sort-orders"].find((order) => order["order-id"] === metadata["default-sort-order-id"]);
  for (const field of order?.fields ?? []) checkTerm("sorted", field, columns);
}

interface Term {
  readonly "source-id"?: number;
  readonly transform: Transform;
}

function sameTerm(a: Term, b: Term): boolean {
  return a["source-id"] === b["source-id"] && a.transform === b.transform;
}

function sameLists<A, B>(a: readonly A[], b: readonly B[], same: (a: A, b: B) => boolean): boolean {
  return a.length === b.length && a.every((item, i) => same(item, b[i]!));
}

/** DuckDB adds a spec before it makes the schema current. */
function columnsOf({ metadata, lastAdded }: Draft): readonly NestedField[] {
  const id = lastAdded.get("schema") ?? metadata["current-schema-id"];
  const schema = metadata.schemas.find((schema) => schema["schema-id"] === id);
  return schema?.fields ?? refuse("add the table's schema before its partition spec and sort order");
}

function numbered(draft: Draft, field: NewPartitionField, position: number): PartitionField {
  const { "format-version": version, "partition-specs": specs, "last-partition-id": lastId } = draft.metadata;
  const known = specs.flatMap(({ fields }) => fields);
  const sequential = FIRST_PARTITION_FIELD_ID + position;
  const id =
    field["field-id"] ??
    (version === 1 ? sequential : (known.find((other) => sameTerm(other, field))?.["field-id"] ?? lastId + 1));
  const what = `partition field ${quote(field.name)} has the id ${id}`;
  if (version === 1 && id !== sequential) refuse(`${what}; in format version 1 its place makes that ${sequential}`);
  const namesakes = known.filter((other) => other["field-id"] === id && other.transform !== "void");
  if (version > 1 && field.transform !== "void" && namesakes.length > 0 && !namesakes.some((o) => sameTerm(o, field))) {
    refuse(`${what}, which belongs to ${quote(namesakes[0]!.name)}; new fields begin at ${lastId + 1}`);
  }
  draft.set("last-partition-id", Math.max(lastId, id));
  return { ...field, "field-id": id };
}

function checkPartitionFields(fields: readonly PartitionField[], columns: readonly NestedField[]): void {
  const seen = new Set<string | number>();
  for (const field of fields) {
    const { name, "field-id": id } = field;
    if (name === "") refuse(`partition field ${id} has an empty name`);
    if (seen.has(name) || seen.has(id)) refuse(`partition field ${quote(name)} repeats the name or id of another`);
    seen.add(name).add(id);
    // It stands for a dropped field, whose source may be gone too.
    if (field.transform === "void") continue;
    checkTerm("partitioned", field, columns);
    if (columns.some((column) => column.name === name && column.id !== field["source-id"])) {
      refuse(`partition field ${quote(name)} has the name of a column that is not its source; rename one of them`);
    }
  }
}

function checkTerm(use: "partitioned" | "sorted", term: Term, columns: readonly NestedField[]): void {
  const { "source-id": sourceId, transform } = term;
  if (!isTransform(transform)) {
    refuse(`${quote(transform)} is no transform; use identity, year, month, day, hour, bucket[N], truncate[N] or void`);
  }
  const source = sourceId === undefined ? undefined : pathToField(columns, sourceId)?.at(-1);
  if (!source) refuse(`the table is ${use} by field id ${sourceId}, so its schema must have that column`);
  if (typeof source.type !== "string" || !isValidSource(transform, source.type)) {
    refuse(`column ${quote(source.name)} holds ${describeType(source.type)}, which cannot be ${use} by ${transform}`);
  }
}
