import { type Bitmap, emptyBitmap, fullBitmap, intersect, subtract, unite } from "../vectors/bitmap.js";
import type { Postings } from "../vectors/segment/postings.js";
import { compares, type FieldTest, type Predicate } from "./predicate.js";

/** Evaluates a predicate on all the rows of a segment. `postings` has each of its fields. */
export function matchRows(predicate: Predicate, postings: ReadonlyMap<string, Postings>, rowCount: number): Bitmap {
  switch (predicate.kind) {
    case "and":
    case "or": {
      const combine = predicate.kind === "and" ? intersect : unite;
      const [first, ...rest] = predicate.operands;
      return rest.reduce(
        (rows, operand) => combine(rows, matchRows(operand, postings, rowCount)),
        matchRows(first!, postings, rowCount),
      );
    }
    case "not":
      return subtract(fullBitmap(rowCount), matchRows(predicate.operand, postings, rowCount));
    default:
      return matchField(predicate, postings.get(predicate.field)!, emptyBitmap(rowCount));
  }
}

function matchField(test: FieldTest, postings: Postings, rows: Bitmap): Bitmap {
  switch (test.kind) {
    case "exists":
      rows.set(postings.present);
      break;
    case "in":
      for (const value of test.values) postings.markEqual(value, rows);
      break;
    case "compare":
      postings.markNumbers((value) => compares(value, test.comparison, test.bound), rows);
      break;
    case "startsWith":
      postings.markStrings((value) => value.startsWith(test.prefix), rows);
      break;
  }
  return rows;
}
