import type { ColumnMetrics } from "../metrics.js";
import { pathToField } from "../schema.js";
import { currentSchema, type TableMetadata } from "../table-metadata.js";

const PREFIX = "write.metadata.metrics.";
export const COLUMN_MODE_PREFIX = `${PREFIX}column.`;

/** Leaves out what the table's properties keep out of its manifests: all for "none", and the bounds for "counts". */
export function allowedMetrics(metadata: TableMetadata, columns: readonly ColumnMetrics[]): readonly ColumnMetrics[] {
  const { properties } = metadata;
  if (!Object.keys(properties).some((name) => name.startsWith(PREFIX))) return columns;
  const { fields } = currentSchema(metadata);
  return columns.flatMap((column) => {
    const name = pathToField(fields, column.fieldId)!.map((field) => field.name);
    const mode = (properties[COLUMN_MODE_PREFIX + name.join(".")] ?? properties[`${PREFIX}default`])?.toLowerCase();
    if (mode === "none") return [];
    return mode === "counts" ? { ...column, lowerBound: undefined, upperBound: undefined } : column;
  });
}
