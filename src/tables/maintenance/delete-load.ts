import type { LiveFile } from "./inventory.js";

/** A data file's share of the deletes. Manifests do not tell which rows a delete file hits, so `rows` is an estimate. */
export interface DeleteLoad {
  readonly rows: number;
  readonly files: number;
}

/** A delete file that may apply to several data files is shared among them by their rows. */
export function deleteLoads(files: readonly LiveFile[]): Map<LiveFile, DeleteLoad> {
  const burdened = files.filter(({ deletes }) => deletes.length > 0);
  const reach = new Map<string, number>();
  for (const { entry, deletes } of burdened) {
    for (const { file_path: path } of deletes.map((one) => one.entry.data_file)) {
      reach.set(path, (reach.get(path) ?? 0) + entry.data_file.record_count);
    }
  }
  return new Map(
    burdened.map((file) => {
      const own = file.recordCount;
      const load = { rows: 0, files: 0 };
      for (const { file_path: path, record_count: rows } of file.deletes.map((one) => one.entry.data_file)) {
        const share = own / (reach.get(path) || 1);
        load.rows = Math.min(own, load.rows + share * rows);
        load.files += share;
      }
      return [file, load];
    }),
  );
}
