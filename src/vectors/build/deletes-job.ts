import { readPositionDeletes, writePositionDeletes } from "../../tables/position-deletes.js";
import type { AddedFile } from "../../tables/table.js";
import type { DataFileRef, FileRef } from "../root.js";
import { type StepContext, readWholeFile, writeWholeFile } from "./job.js";

export interface DeletesParams {
  readonly file: DataFileRef;
  /** The data file's name as the table's manifests have it. */
  readonly filePath: string;
  readonly positions: readonly number[];
  readonly key: string;
}

/** Writes the delete file that replaces a data file's present one. Undefined if that names all the positions already. */
export async function deletesJob(
  { objects }: StepContext,
  { file, filePath, positions, key }: DeletesParams,
): Promise<{ ref: FileRef; added: AddedFile } | undefined> {
  const earlier = file.deletes ? await readPositionDeletes(await readWholeFile(objects, file.deletes)) : [];
  const all = Uint32Array.from(new Set([...earlier, ...positions])).sort();
  if (all.length === earlier.length) return undefined;
  const { bytes, metrics } = await writePositionDeletes(filePath, all, key);
  return {
    ref: await writeWholeFile(objects, key, bytes, all.length),
    added: { key, content: "position-deletes", metrics, referencedDataKey: file.key, partition: file.partition },
  };
}
