import { toInteger } from "../../base/integers.js";
import type { Cell } from "../../tables/cell.js";
import { cellOf, type Columns, type FlatField } from "../../tables/json/flat-fields.js";
import type { Term } from "../../vectors/fields/readings.js";
import { termTestOf } from "../match-row.js";
import type { Condition, Predicate, Test } from "../predicate.js";
import { termReaderOf } from "./cell-terms.js";

export type RowTest = (columns: Columns, row: number) => boolean;

/** A larger set is searched where it lies: a copy would double its memory, and stall the event loop. */
const MAX_HASHED_TERMS = 65_536;

/** Compiles a predicate for batches that are read with `columnIds`. */
export function rowTestOf(
  predicate: Predicate,
  fieldOf: (test: Test) => FlatField,
  columnIds: readonly number[],
): RowTest {
  if (predicate.kind === "test") {
    const field = fieldOf(predicate);
    const at = columnIds.indexOf(field.columnId);
    const passes = cellTestOf(predicate, field);
    return (columns, row) => {
      const cell = cellOf(field, columns[at]![row]!);
      return cell !== null && passes(cell);
    };
  }
  if (predicate.kind === "not") {
    const inner = rowTestOf(predicate.operand, fieldOf, columnIds);
    return (columns, row) => !inner(columns, row);
  }
  const operands = predicate.operands.map((operand) => rowTestOf(operand, fieldOf, columnIds));
  const decisive = predicate.kind === "or";
  return (columns, row) => {
    for (const operand of operands) if (operand(columns, row) === decisive) return decisive;
    return !decisive;
  };
}

function cellTestOf({ reading, scope, condition }: Test, { type }: FlatField): (cell: Cell) => boolean {
  const isOfElements = reading !== "shape" && typeof type !== "string" && type.type === "list";
  if (scope === (isOfElements ? "value" : "element")) return () => false;
  const termOf = termReaderOf(isOfElements ? type.element : type, reading);
  const meets = hashedTestOf(condition) ?? termTestOf(condition);
  const passes = (cell: Cell): boolean => {
    const term = cell === null ? undefined : termOf(cell);
    return term !== undefined && meets(term);
  };
  // A list's cell is an array.
  return isOfElements ? (cell) => (cell as readonly Cell[]).some(passes) : passes;
}

function hashedTestOf(condition: Condition): ((term: Term) => boolean) | undefined {
  if (condition.kind !== "in" || condition.terms.length > MAX_HASHED_TERMS) return undefined;
  const terms = new Set(condition.terms.map((term) => (typeof term === "bigint" ? toInteger(term) : term)));
  return (term) => terms.has(term);
}
