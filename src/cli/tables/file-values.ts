import { quote } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { readDate } from "../../ingest/cells/dates.js";
import { type CellFormat, NULL_SPELLING, readCell } from "../../ingest/cells/read-cell.js";
import { scalarTypeFor } from "../../query/tables/column-type.js";
import type { IcebergType, NestedField } from "../../tables/schema.js";
import type { ColumnType } from "../../vectors/fields/column-types.js";
import { jsonOf } from "../query-flags.js";

/** `isCell` tells a cell of a CSV file from a string in a format that has types. */
type ValueReader = (value: Json, isCell: boolean) => Json;

const PAST_MICROSECONDS = /:\d\d[.,]\d{6}0*[1-9]/;
/** A spreadsheet saves a number of twelve digits or more as it shows it, such as 1.23457E+15. */
const SHORTENED = /^-?\d[.,]\d{1,5}E\+1[1-9]$/;
const ANY_DAY = "1970-01-01";

/** Of the types that people spell in several ways: numbers, dates and booleans. */
export function conventionalTypeOf(type: IcebergType): ColumnType | undefined {
  const scalar = scalarTypeFor(type);
  return scalar === "string" ? undefined : scalar;
}

/** Gives a file's value as `/v1` spells it. One that does not fit the column stays as it is, to be refused by name. */
export function valueReaderOf(
  { name, type }: NestedField,
  format: CellFormat | undefined,
  warn: (message: string) => void,
): ValueReader {
  // A spreadsheet turns a text such as "404" into a number. A fraction may have lost zeros, so it is not taken back.
  if (type === "string") {
    return (value) => (typeof value === "bigint" || Number.isSafeInteger(value) ? String(value) : value);
  }
  return (value, isCell) => {
    if (typeof value !== "string") return type === "boolean" && (value === 0 || value === 1) ? value === 1 : value;
    const text = value.trim();
    // Outside CSV these are values: NaN as Serac spells it, and bytes of which there are none.
    if (!isCell && (type === "binary" || (format?.type === "double" && text === "NaN"))) return text;
    if (NULL_SPELLING.test(text)) return null;
    if (format?.type === "timestamp" && PAST_MICROSECONDS.test(text)) {
      warn(`column ${quote(name)} has times finer than the microsecond, to which they are cut`);
    }
    if (isCell && type !== "double" && type !== "float" && SHORTENED.test(text)) {
      warn(`column ${quote(name)} has numbers like 1.23457E+15, whose last digits a spreadsheet may have dropped`);
    }
    if (format) return readCell(value, format);
    if (typeof type !== "string") return jsonOf(text) ?? value;
    return (type === "time" && readDate(`${ANY_DAY} ${text}`)?.readings.dmy?.slice(ANY_DAY.length + 1)) || text;
  };
}
