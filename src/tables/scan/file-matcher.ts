import type { DataFile } from "../manifest.js";
import type { ManifestFile } from "../manifest-list.js";
import type { BoundSpec } from "../partition-spec.js";
import type { FileFilter } from "../pinned-table.js";
import { type NestedField, pathToField, type Schema } from "../schema.js";
import { boundSpecOf, currentSchema, type TableMetadata } from "../table-metadata.js";
import { knownValuesOf, rangeOfColumn, rangeOfSummary } from "./file-ranges.js";
import { memoized } from "./memoized.js";
import { projectFilter } from "./project-filter.js";
import { mightMatch, rangeOfValue } from "./value-range.js";

/** Each test is false only if no row can meet the filter. */
export interface FileMatcher {
  /** By its partition summaries. */
  manifest(manifest: ManifestFile): boolean;
  /** By the file's partition alone, which is all that may be asked of a delete file. */
  partition(specId: number, file: DataFile): boolean;
  /** By the data file's partition, and by the bounds and counts of its columns. */
  file(specId: number, file: DataFile): boolean;
}

/** The filter's values have the types of `schema`. */
export function fileMatcher(
  metadata: TableMetadata,
  filter: FileFilter,
  schema: Schema = currentSchema(metadata),
): FileMatcher {
  const projected = memoized((specId: number): { spec: BoundSpec; onPartitions: FileFilter } => {
    const spec = boundSpecOf(metadata, specId, schema);
    return { spec, onPartitions: projectFilter(filter, spec) };
  });
  const pathOf = memoized((fieldId: number): NestedField[] | undefined => pathToField(schema.fields, fieldId));
  const indexOf = (spec: BoundSpec, id: number): number => spec.fields.findIndex((field) => field["field-id"] === id);

  const partition = (specId: number, file: DataFile): boolean => {
    const { spec, onPartitions } = projected(specId);
    return mightMatch(onPartitions, (fieldId) => {
      const value = knownValuesOf(spec, file.partition)[indexOf(spec, fieldId)];
      return value === undefined ? undefined : rangeOfValue(value);
    });
  };
  return {
    manifest({ partition_spec_id, partitions }) {
      const { spec, onPartitions } = projected(partition_spec_id);
      return mightMatch(onPartitions, (fieldId) => {
        const i = indexOf(spec, fieldId);
        return partitions?.length === spec.fields.length ? rangeOfSummary(spec.types[i]!, partitions[i]!) : undefined;
      });
    },
    partition,
    file: (specId, file) => partition(specId, file) && mightMatch(filter, (id) => rangeOfColumn(file, pathOf(id))),
  };
}
