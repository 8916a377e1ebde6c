import { formatDecimal } from "../../../src/base/decimals.js";
import { formatDate, formatInstant } from "../../../src/base/instants.js";
import { floorDivide } from "../../../src/base/integers.js";
import { type Json, type JsonObject, stringifyJson } from "../../../src/base/json.js";
import type { Cell } from "../../../src/tables/cell.js";
import { parseDecimalType } from "../../../src/tables/decimal.js";
import type { FileFilter, PinnedTable } from "../../../src/tables/pinned-table.js";
import type { PrimitiveValue } from "../../../src/tables/primitive-value.js";
import type { IcebergType, NestedField, PrimitiveType } from "../../../src/tables/schema.js";

/** A cell as python/plain_rows.py spells its value, once `parseJson` has read that. Nanoseconds are cut off. */
export function plainCell(type: IcebergType, cell: Cell): Json {
  if (cell === null) return null;
  if (typeof type === "string") return plainPrimitive(type, cell as PrimitiveValue);
  const parts = cell as readonly Cell[];
  if (type.type === "list") return parts.map((part) => plainCell(type.element, part));
  if (type.type === "struct") return plainRow(type.fields, parts);
  return (parts as [Cell, Cell][]).map(([key, value]) => [plainCell(type.key, key), plainCell(type.value, value)]);
}

export function plainRow(fields: readonly NestedField[], cells: readonly Cell[]): JsonObject {
  return Object.fromEntries(fields.map(({ name, type }, i) => [name, plainCell(type, cells[i]!)]));
}

function plainPrimitive(type: PrimitiveType, value: PrimitiveValue): Json {
  const decimal = parseDecimalType(type);
  if (decimal) return formatDecimal(BigInt(value), decimal.scale);
  if (type === "date") return formatDate(Number(value));
  if (type === "time") return sixDigits(BigInt(value)).slice("1970-01-01T".length);
  if (type.startsWith("timestamp")) {
    const micros = floorDivide(BigInt(value), type.endsWith("_ns") ? 1000n : 1n);
    return sixDigits(micros) + (type.startsWith("timestamptz") ? "Z" : "");
  }
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
}

function sixDigits(micros: bigint): string {
  const [whole, fraction = ""] = formatInstant(micros).slice(0, -1).split(".");
  return `${whole}.${fraction.padEnd(6, "0")}`;
}

/** The live rows of the files and row groups that the filter keeps, as `inOrder` sorts them. */
export async function plainRowsOf(
  table: PinnedTable,
  filter?: FileFilter,
  fields = table.fields,
): Promise<JsonObject[]> {
  const ids = fields.map(({ id }) => id);
  const rows: JsonObject[] = [];
  for (const task of (await table.plan(filter)).tasks) {
    for await (const { positions, columns } of table.read(task, ids, filter)) {
      positions.forEach((_, row) =>
        rows.push(
          plainRow(
            fields,
            columns.map((cells) => cells[row]!),
          ),
        ),
      );
    }
  }
  return inOrder(rows);
}

/** One order for the same rows, whichever engine gave them. */
export function inOrder(rows: readonly JsonObject[]): JsonObject[] {
  const keyed = rows.map((row) => ({ row, key: stringifyJson(row) }));
  return keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key)).map(({ row }) => row);
}
