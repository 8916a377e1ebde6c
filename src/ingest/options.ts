// What a user can say about an input, and about the index that it goes into.
import type { Metric } from "../kernels/metric.js";
import type { ColumnType } from "../vectors/fields/column-types.js";
import type { IndexSchema, SchemaInput } from "../vectors/fields/schema.js";

export type DecimalMark = "point" | "comma";
export type DateOrder = "dmy" | "mdy";

/** How the files were saved. What is left out is found from the files themselves. */
export interface FileOptions {
  readonly encoding?: string;
  /** Empty for a file of one column. */
  readonly separator?: string;
  /** From 1; 0 if there is no header. */
  readonly headerLine?: number;
  /** False if a double quote is a character like any other. */
  readonly quotes?: boolean;
  /** Lets a row end before its last columns. */
  readonly shortRows?: boolean;
}

export interface IngestOptions extends FileOptions {
  readonly decimal?: DecimalMark;
  readonly dateOrder?: DateOrder;
  readonly text?: string;
  readonly key?: string;
  /** False embeds the text even if a column looks like vectors. */
  readonly vector?: string | false;
  readonly model?: string;
  readonly metric?: Metric;
  readonly language?: string;
  readonly columns?: readonly { readonly name: string; readonly type: ColumnType }[];
  readonly partitionBy?: SchemaInput["partitionBy"];
  readonly strict?: boolean;
}

/** The index that the rows go into, if it is there already. */
export interface ExistingIndex {
  readonly index: string;
  readonly dimension: number;
  readonly metric: Metric;
  readonly model?: string;
  readonly textField?: string;
  readonly language?: string;
  readonly schema?: IndexSchema;
  readonly table: { readonly columns: readonly { readonly field: string; readonly type: string }[] };
}
