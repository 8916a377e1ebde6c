import { quote, refuse } from "../../../base/errors.js";
import type { TableDefinition } from "../../../tables/catalog/catalog.js";
import { type NestedField, pathToField } from "../../../tables/schema.js";
import { parseColumns, parseType } from "../../../tables/write/column-syntax.js";
import { partitionFieldsFor } from "../../../tables/write/evolve-spec.js";
import { checkDottedNames, findPath } from "../../../tables/write/field-paths.js";
import type { CreateTableRequest } from "./requests.js";

/** The table that a request describes, in Iceberg's terms. */
export function definitionOf(request: CreateTableRequest): TableDefinition {
  const { columns, partitionBy = [], identifiers = [], properties, location } = request;
  let lastId = 0;
  const nextId = (): number => ++lastId;
  const fields = columns.flatMap((column): NestedField | NestedField[] => {
    if (typeof column === "string") return parseColumns(column, nextId);
    const id = nextId();
    const { type, required } = parseType(column.type, nextId);
    return { id, name: column.name, required: required || column.required === true, type, doc: column.doc };
  });
  if (fields.length === 0) refuse('a table needs a column, such as "id long"');
  checkDottedNames(fields);
  const ids = [...new Set(identifiers.map((name) => identifierIdOf(fields, name)))];
  return {
    schema: { type: "struct", "schema-id": 0, fields, ...(ids.length > 0 && { "identifier-field-ids": ids }) },
    partitionFields: partitionFieldsFor(partitionBy, fields),
    properties,
    location,
  };
}

function identifierIdOf(fields: readonly NestedField[], name: string): number {
  const { id, type } = findPath(fields, name).at(-1)!;
  const isRequired = pathToField(fields, id)?.every(({ required }) => required);
  if (isRequired && typeof type === "string" && type !== "float" && type !== "double") return id;
  return refuse(
    `column ${quote(name)} cannot identify rows: it must be a "not null" primitive, and no float or double`,
  );
}
