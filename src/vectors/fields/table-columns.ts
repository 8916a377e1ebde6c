import type { ColumnType } from "./column-types.js";

/** What a linked index knows of its table's columns, beyond its schema. It holds only while the link writes the rows. */
export interface TableColumns {
  /** The column that has the rows' vectors. */
  readonly vector?: string;
  /** Also of fields that the schema does not declare. Unlike a declared list, such a list may hold nulls. */
  readonly types: readonly { readonly name: string; readonly type: ColumnType }[];
  /** A row has a struct if it has one of these fields: those within it, or the struct itself as `{}`. */
  readonly structs: readonly { readonly name: string; readonly fields: readonly string[] }[];
}
