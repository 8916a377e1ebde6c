import { quote, refuse } from "../../base/errors.js";
import { type DataFile, FileContent } from "../manifest.js";
import { allFieldsOf, describeType, type IcebergType, type NestedField } from "../schema.js";
import { currentSchema, type TableMetadata } from "../table-metadata.js";

/** From here on, ids belong to Iceberg's own columns, such as `_row_id`. */
const FIRST_RESERVED_ID = 2147483448;

/** A column that was widened has bounds of both sizes. */
const BOUND_BYTES = new Map<IcebergType, readonly number[]>([
  ["int", [4]],
  ["long", [4, 8]],
  ["float", [4]],
  ["double", [4, 8]],
]);

/** Makes a check that a new file fits the table, as far as its manifest entry shows. */
export function entryCheckFor(metadata: TableMetadata): (file: DataFile) => void {
  const { "format-version": version, "last-column-id": lastId } = metadata;
  const columns = currentSchema(metadata).fields;
  const fields = new Map(allFieldsOf(columns).map((field) => [field.id, field]));
  const neverNull = new Map(neverNullFields(columns).map(({ id, name }) => [id, name]));
  return (file) => {
    const turnDown = (problem: string): never => refuse(`"${file.file_path}" ${problem}; nothing was changed`);
    if (file.content !== FileContent.data && version === 1) turnDown("holds deletes, which need format version 2");
    if (file.file_format.toLowerCase() === "puffin" && version < 3) {
      turnDown("holds deletion vectors, which need format version 3");
    }
    if (file.content === FileContent.equalityDeletes && !file.equality_ids?.length) {
      turnDown("holds equality deletes, but names no column to compare");
    }
    const ids = [...(file.equality_ids ?? []), ...(file.value_counts ?? []).map(({ key }) => key)];
    const unknown = ids.find((id) => id > lastId && id < FIRST_RESERVED_ID);
    // A column that is added later would get that id, and show these values.
    if (unknown !== undefined) turnDown(`has a column with the field id ${unknown}, which the table's schema lacks`);
    if (file.content !== FileContent.data) return;
    for (const { key, value: bound } of file.lower_bounds ?? []) {
      const field = fields.get(key);
      if (field && BOUND_BYTES.get(field.type)?.includes(bound.length) === false) {
        turnDown(`has values in column ${quote(field.name)} that are not of its type, ${describeType(field.type)}`);
      }
    }
    for (const { key, value: nulls } of file.null_value_counts ?? []) {
      const name = nulls > 0 ? neverNull.get(key) : undefined;
      if (name !== undefined) turnDown(`has a null in the required column ${quote(name)}, in ${nulls} of its rows`);
    }
  };
}

/** A required field within anything optional or repeated has nulls in its counts, and rightly so. */
function neverNullFields(fields: readonly NestedField[]): NestedField[] {
  return fields.flatMap((field) => {
    if (!field.required) return [];
    if (typeof field.type === "string") return [field];
    return field.type.type === "struct" ? neverNullFields(field.type.fields) : [];
  });
}
