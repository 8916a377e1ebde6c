import type { JsonObject } from "../../base/json.js";
import type { ColumnType } from "../../vectors/fields/column-types.js";

export interface RecordColumn {
  readonly name: string;
  /** Absent where no column type fits every value that the file's own type allows. */
  readonly type?: ColumnType;
}

/** Some rows of a Parquet or Arrow input. Values are spelt as `cellToJson` spells them, and nulls are left out. */
export interface RecordBatch {
  readonly columns: readonly RecordColumn[];
  readonly rows: readonly JsonObject[];
}
