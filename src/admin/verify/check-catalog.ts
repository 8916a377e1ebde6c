import pLimit from "p-limit";
import { corrupt, unless } from "../../base/errors.js";
import { Ledger } from "../../storage/ledger/ledger.js";
import type { LogContext } from "../../storage/log/follower.js";
import { LEDGER_KEYS, TABLES } from "../../tables/catalog/layout.js";
import { formatTableName } from "../../tables/catalog/names.js";
import type { FileSystem } from "../../tables/files/file-system.js";
import { statisticsOf } from "../../tables/maintenance/retired-snapshots.js";
import { type DataFile, isLive } from "../../tables/manifest.js";
import { entriesOf, manifestsOf, openTable } from "../../tables/open-table.js";
import { decodeDeletionVector } from "../../tables/scan/deletion-vector.js";
import { isDeletionVector, parquetSourceOf } from "../../tables/scan/iceberg-task.js";
import { checkParquetFile } from "../../tables/scan/parquet/check-file.js";
import { pagesOf } from "./check-bucket.js";
import { checkLedger } from "./check-log.js";
import type { Finding } from "./findings.js";
import type { Inspection, Pass } from "./inspection.js";

/** Each holds a row group. */
const PARALLEL_FILES = 2;

/** The catalog's ledger, and then each table, or each of one table bucket, with all its snapshots. */
export async function* checkCatalog(
  inspection: Inspection,
  context: LogContext,
  files: FileSystem,
  bucket: string | undefined,
): AsyncGenerator<Finding[]> {
  const ofLedger = await checkLedger(inspection, context.runtime, "the catalog", LEDGER_KEYS);
  if (ofLedger.length > 0) return yield ofLedger;
  const ledger = new Ledger(context, LEDGER_KEYS);
  for await (const tables of pagesOf(ledger, TABLES, (table) =>
    table.name.bucket === (bucket ?? table.name.bucket) ? [table] : [],
  )) {
    for (const { id, name } of tables) {
      yield await inspection.inspect(`table ${formatTableName(name)}`, async (pass) => {
        const location = (await ledger.read((records) => records.get(TABLES, id)))?.metadataLocation;
        if (location !== undefined) await checkTable(pass, files, location);
      });
    }
  }
}

async function checkTable(pass: Pass, files: FileSystem, location: string): Promise<void> {
  // A file outside the allowed locations is refused as "invalid".
  const open = <T>(path: string, read: () => Promise<T>): Promise<T | undefined> =>
    pass.open(path, "table file", () => reachable(pass, read));
  const table = await open(location, () => openTable(files, location));
  if (!table) return;
  for (const { path } of statisticsOf(table.metadata)) await open(path, () => sizeOf(files, path));
  for (const snapshot of table.metadata.snapshots.toReversed()) {
    const list = snapshot["manifest-list"] || `${location} (snapshot ${snapshot["snapshot-id"]})`;
    for (const manifest of (await open(list, () => manifestsOf(files, snapshot))) ?? []) {
      const entries = (await open(manifest.manifest_path, () => entriesOf(files, manifest))) ?? [];
      await pLimit(PARALLEL_FILES).map(entries.filter(isLive), ({ data_file: file }): Promise<unknown> => {
        const test = (): Promise<unknown> => reachable(pass, () => checkFile(pass.inspection, files, file));
        // Several vectors share a file.
        return isDeletionVector(file)
          ? pass.attempt(file.file_path, "table file", test)
          : pass.check(file.file_path, "table file", test);
      });
    }
  }
}

async function reachable<T>({ inspection }: Pass, read: () => Promise<T>): Promise<T | undefined> {
  const result = await read().then((value) => ({ value }), unless("invalid"));
  if (!result) inspection.unreachableFiles++;
  return result?.value;
}

async function checkFile(inspection: Inspection, files: FileSystem, file: DataFile): Promise<void> {
  const { file_path: path, content_offset: offset, content_size_in_bytes: length, record_count: count } = file;
  const isReadable = file.file_format.toUpperCase() === "PARQUET" && !file.key_metadata?.length;
  // Some writers record wrong sizes, so one that differs is only a reason to look closer.
  if (inspection.quick && (await sizeOf(files, path)) === file.file_size_in_bytes) return;
  if (isDeletionVector(file) && !file.key_metadata?.length && typeof offset === "number" && length) {
    decodeDeletionVector(path, await files.read(path, { offset, length }), count);
  } else if (isReadable) {
    if (!(await checkParquetFile(parquetSourceOf(files, file), count))) inspection.unsealedFiles++;
    inspection.count(0, file.file_size_in_bytes);
  } else {
    await sizeOf(files, path);
    inspection.unsealedFiles++;
  }
}

async function sizeOf(files: FileSystem, path: string): Promise<number> {
  const found = await files.stat(path);
  if (!found) throw corrupt(path, "is missing");
  return found.sizeBytes;
}
