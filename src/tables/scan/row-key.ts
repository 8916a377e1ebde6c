import type { Cell } from "../cell.js";

/**
 * Equal for two lists of primitives, of the same types, just if Iceberg holds them equal: null equals null, NaN equals
 * NaN, and -0 is not 0.
 */
export function rowKeyOf(values: readonly Cell[]): string {
  let key = "";
  for (const value of values) {
    key += typeof value === "string" ? `${value.length}"${value}` : `${Object.is(value, -0) ? "-0" : String(value)},`;
  }
  return key;
}
