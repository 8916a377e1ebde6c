// An Iceberg or Delta Lake table's live rows as records.
import { quote } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { Pacer } from "../../base/pacer.js";
import { scalarTypeFor } from "../../query/tables/column-type.js";
import type { Cell } from "../../tables/cell.js";
import { setProperty } from "../../tables/json/cell-to-json.js";
import {
  cellOf,
  columnIdsOf,
  type FlatField,
  isReadable,
  leafFieldsOf,
  rowToJsonOf,
} from "../../tables/json/flat-fields.js";
import type { PinnedTable } from "../../tables/pinned-table.js";
import { describeType, type IcebergType } from "../../tables/schema.js";
import type { ColumnType } from "../../vectors/fields/column-types.js";
import { doubleToJson, listTypeOf } from "../columnar/values.js";
import type { Source } from "../source.js";
import { recordsOfBatch } from "./binary.js";
import type { InputRecord } from "./input-record.js";

const ROWS_PER_BATCH = 1000;

/** Every pass over the source reads the same snapshot. */
export function tableSource(path: string, table: PinnedTable): Source {
  const identifiers = leafFieldsOf(table.fields).filter(({ id }) => table.identifierFieldIds.includes(id));
  const warnings = table.fields
    .filter((column) => !isReadable(column))
    .map(({ name, type }) => `leaving out column ${quote(name)}, whose type ${describeType(type)} cannot be read`);
  return { path, files: [], table, identifiers: identifiers.map(({ name }) => name), warnings };
}

/** A struct's fields are columns of their own, such as "address.city", so that a filter can name them. */
export async function* readTableRecords(table: PinnedTable): AsyncGenerator<InputRecord[]> {
  const fields = leafFieldsOf(table.fields.filter(isReadable));
  const columnIds = columnIdsOf(fields);
  const columns = fields.map(({ name, type }) => ({ name, type: declaredTypeOf(type) }));
  const floatLists = fields.filter(isFloatList).map((field) => ({ field, at: columnIds.indexOf(field.columnId) }));
  const othersOf = rowToJsonOf(
    fields.filter((field) => !isFloatList(field)),
    columnIds,
    "omit",
  );
  const rowOf = (cells: readonly (readonly Cell[])[], row: number): JsonObject => {
    const object = othersOf(cells, row);
    for (const { field, at } of floatLists) {
      // As in a Parquet file, floats in a list are not shortened, which would take most of the time for vectors.
      const list = cellOf(field, cells[at]![row]!);
      if (Array.isArray(list))
        setProperty(
          object,
          field.name,
          list.map((item) => (item === null ? null : doubleToJson(item))),
        );
    }
    return object;
  };

  const pacer = new Pacer();
  for (const task of (await table.plan()).tasks) {
    for await (const { positions, columns: cells } of table.read(task, columnIds)) {
      for (let start = 0; start < positions.length; start += ROWS_PER_BATCH) {
        const some = positions.slice(start, start + ROWS_PER_BATCH);
        const rows = some.map((_, row) => rowOf(cells, start + row));
        yield recordsOfBatch(task.path, { columns, rows }, (row) => some[row]! + 1, true);
        if (pacer.spend(rows.length * fields.length)) await pacer.rest();
      }
    }
  }
}

function isFloatList({ type }: FlatField): boolean {
  return typeof type !== "string" && type.type === "list" && type.element === "float";
}

/** A list that does hold a null is found out by the survey. */
function declaredTypeOf(type: IcebergType): ColumnType | undefined {
  return typeof type !== "string" && type.type === "list"
    ? listTypeOf(scalarTypeFor(type.element))
    : scalarTypeFor(type);
}
