import { stringifyJson } from "../base/json.js";
import { type DataFile, FileContent } from "./manifest.js";
import type { Snapshot } from "./table-metadata.js";

interface Measure {
  readonly added: string;
  readonly removed: string;
  readonly total?: string;
  readonly of: (file: DataFile) => number;
}

const filesOf = (content: number) => (file: DataFile) => Number(file.content === content);
const recordsOf = (content: number) => (file: DataFile) => (file.content === content ? file.record_count : 0);

function measure(name: string, removedVerb: "deleted" | "removed", of: Measure["of"]): Measure {
  return { added: `added-${name}`, removed: `${removedVerb}-${name}`, total: `total-${name}`, of };
}

const MEASURES: readonly Measure[] = [
  measure("data-files", "deleted", filesOf(FileContent.data)),
  measure("records", "deleted", recordsOf(FileContent.data)),
  measure("delete-files", "removed", (file) => Number(file.content !== FileContent.data)),
  { ...measure("position-delete-files", "removed", filesOf(FileContent.positionDeletes)), total: undefined },
  measure("position-deletes", "removed", recordsOf(FileContent.positionDeletes)),
  measure("equality-deletes", "removed", recordsOf(FileContent.equalityDeletes)),
  measure("files-size", "removed", (file) => file.file_size_in_bytes),
];

/** The spec's optional summary metrics. A change of zero is left out, as is a total that the parent did not keep. */
export function summarizeChange(
  parent: Snapshot | undefined,
  addedFiles: readonly DataFile[],
  removedFiles: readonly DataFile[],
): Record<string, string> {
  const summary: Record<string, string> = {};
  for (const { added, removed, total, of } of MEASURES) {
    const gain = addedFiles.reduce((sum, file) => sum + of(file), 0);
    const loss = removedFiles.reduce((sum, file) => sum + of(file), 0);
    if (gain > 0) summary[added] = String(gain);
    if (loss > 0) summary[removed] = String(loss);
    if (total === undefined) continue;
    const before = parent ? Number(parent.summary[total]) : 0;
    if (!Number.isNaN(before)) summary[total] = String(before + gain - loss);
  }
  const partitions = new Set([...addedFiles, ...removedFiles].map((file) => stringifyJson(file.partition)));
  summary["changed-partition-count"] = String(partitions.size);
  return summary;
}
