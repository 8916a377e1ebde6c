import { FileContent } from "../manifest.js";
import { writePositionDeletes } from "../position-deletes.js";
import { describeFile } from "../describe-file.js";
import type { TableFile } from "./table-file.js";
import { checkWritable, newDataPath, type WriteTarget } from "./target.js";

/** A position delete file aimed at one data file, in that file's spec and partition. `positions` ascend. */
export async function writeDeleteFile(
  target: WriteTarget,
  { specId, file: data }: TableFile,
  positions: ArrayLike<number>,
): Promise<TableFile> {
  checkWritable(target.metadata);
  const path = newDataPath(target, "-deletes.parquet");
  const { bytes, metrics } = await writePositionDeletes(data.file_path, Uint32Array.from(positions), path);
  await target.files.write(path, bytes);
  const file = describeFile(path, data.partition, metrics);
  return { specId, file: { ...file, content: FileContent.positionDeletes, referenced_data_file: data.file_path } };
}
