// Reads terms straight from a table's cells. Each is the term that the cell's JSON would have in an index.
import { MS_PER_DAY, parseInstant } from "../../base/instants.js";
import { floorDivide, toInteger } from "../../base/integers.js";
import type { Cell } from "../../tables/cell.js";
import { cellToJsonOf } from "../../tables/json/cell-to-json.js";
import { shortestFloat } from "../../tables/json/shortest-float.js";
import type { IcebergType } from "../../tables/schema.js";
import { type Reading, SHAPE, type Term } from "../../vectors/fields/readings.js";
import { declaredReading } from "../sql/typing.js";
import { scalarTypeFor } from "./column-type.js";

/** Of a cell that is not null. A whole number is a bigint only where a number would not be exact. */
export type TermReader = (cell: Cell) => Term | undefined;

export const MICROS_PER_DAY = BigInt(MS_PER_DAY) * 1000n;

// The casts in this file rest on the type, which says what its cells are.
const readWhole: TermReader = (cell) => (typeof cell === "bigint" ? toInteger(cell) : (cell as number));

/** The reading under which every value of the type has a term of its own. Undefined if there is none. */
export function readingFor(type: IcebergType): Reading | undefined {
  const scalar = scalarTypeFor(type);
  return scalar && declaredReading(scalar);
}

export function termReaderOf(type: IcebergType, reading: Reading): TermReader {
  if (reading === "shape") {
    if (typeof type === "string") return () => SHAPE.scalar;
    if (type.type !== "list") return () => SHAPE.object;
    return (cell) => ((cell as readonly Cell[]).includes(null) ? SHAPE.listWithNull : SHAPE.list);
  }
  if (type === "string" && reading === "instant") return (cell) => parseInstant(cell as string);
  if (reading !== readingFor(type)) return () => undefined;
  switch (type) {
    case "boolean":
      return Number;
    case "float":
      return (cell) => shortestFloat(cell as number);
    case "date":
      return (cell) => toInteger(BigInt(cell as number) * MICROS_PER_DAY);
    case "timestamp_ns":
    case "timestamptz_ns":
      return (cell) => toInteger(floorDivide(BigInt(cell as bigint), 1000n));
    case "time":
      return cellToJsonOf(type) as TermReader;
    default:
      return reading === "string" || reading === "double" ? (cell) => cell as Term : readWhole;
  }
}
