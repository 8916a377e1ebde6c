import type { Json } from "../../../src/base/json.js";
import type { Cell } from "../../../src/tables/cell.js";
import { cellOf, flattenFields } from "../../../src/tables/json/flat-fields.js";
import { jsonToRowOf } from "../../../src/tables/json/json-to-cell.js";
import { ANY_FILE, type Bound, type FileFilter, type PinnedTable } from "../../../src/tables/pinned-table.js";
import { precedes, type PrimitiveValue, valueTestOf } from "../../../src/tables/primitive-value.js";
import type { NestedField } from "../../../src/tables/schema.js";
import { parseColumns } from "../../../src/tables/write/column-syntax.js";

export function fieldsOf(columns: string) {
  let id = 0;
  return parseColumns(columns, () => ++id);
}

/**
 * A table in RAM, with a batch for every two rows. It prunes as sharply as any may: a file is planned only if one of its
 * rows meets the filter.
 */
export function heldTable(fields: readonly NestedField[], files: readonly (readonly Json[])[]) {
  const toRow = jsonToRowOf(fields);
  const rowsByPath = new Map(files.map((rows, at) => [`file-${at}`, rows.map((row) => toRow(row, () => "a row"))]));
  const flat = flattenFields(fields);
  const placeOf = (id: number) => fields.findIndex((field) => field.id === id);
  const reads = { open: 0, mostOpen: 0, fieldIds: new Set<number>() };

  const meets = (filter: FileFilter, row: readonly Cell[]): boolean => {
    if ("operands" in filter)
      return filter.operands[filter.kind === "and" ? "every" : "some"]((one) => meets(one, row));
    const field = flat.find(({ id }) => id === filter.fieldId)!;
    const { type } = field;
    if (typeof type !== "string") throw new Error("a filter names only primitives");
    const plain = (value: PrimitiveValue) => {
      if (!valueTestOf(type)(value) || Number.isNaN(value)) throw new Error(`${value} bounds no ${type}`);
      return value === 0 ? 0 : value;
    };
    // The field is a primitive.
    const cell = cellOf(field, row[placeOf(field.columnId)]!) as PrimitiveValue | null;
    if (filter.kind === "null" || filter.kind === "notNull") return (cell === null) === (filter.kind === "null");
    if (cell === null || Number.isNaN(cell)) return filter.kind === "nan" && cell !== null;
    if (filter.kind === "in") return filter.values.map(plain).includes(cell);
    if (filter.kind === "prefix") return String(cell).startsWith(filter.prefix);
    const isWithin = (bound: Bound | undefined, isLow: boolean) =>
      !bound || (plain(bound.value) === cell ? bound.inclusive : precedes(plain(bound.value), plain(cell)) === isLow);
    return filter.kind === "range" && isWithin(filter.low, true) && isWithin(filter.high, false);
  };

  const table: PinnedTable = {
    format: "iceberg",
    tableId: "held",
    snapshotId: "1",
    committedAtMs: 0,
    fields,
    identifierFieldIds: [],
    async plan(filter = ANY_FILE) {
      const kept = [...rowsByPath].filter(([, rows]) => rows.some((row) => meets(filter, row)));
      const tasks = kept.map(([path, rows]) => ({ path, sizeBytes: 100, recordCount: rows.length, deletesId: "" }));
      return { tasks, manifests: { total: 1, read: 1 }, totalFiles: files.length };
    },
    async *read({ path }, fieldIds) {
      reads.mostOpen = Math.max(reads.mostOpen, ++reads.open);
      for (const id of fieldIds) reads.fieldIds.add(id);
      try {
        const rows = rowsByPath.get(path)!;
        for (let at = 0; at < rows.length; at += 2) {
          const part = rows.slice(at, at + 2);
          yield {
            positions: part.map((_, i) => at + i),
            columns: fieldIds.map((id) => part.map((row) => row[placeOf(id)]!)),
          };
        }
      } finally {
        reads.open--;
      }
    },
  };
  return { table, reads };
}
