/** Where a table is found. Plain JSON, since a link stores it; it holds no secret. */
export type TableSource =
  /** In Serac's catalog. `table` is a namespace and a name, joined by dots. */
  | { readonly bucket: string; readonly table: string; readonly ref?: string }
  /** In another Iceberg REST catalog, which the operator has defined under this name. */
  | { readonly catalog: string; readonly table: string; readonly ref?: string }
  /** An Iceberg metadata file, or the folder of an Iceberg or Delta Lake table, whose newest version counts. */
  | { readonly location: string; readonly ref?: string };
