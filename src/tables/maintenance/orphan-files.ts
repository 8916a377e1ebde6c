import { refuse } from "../../base/errors.js";
import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import { mayBeOwn } from "../catalog/own-files.js";
import type { TableRecord } from "../catalog/records.js";
import type { ListedFile } from "../files/file-system.js";
import { HOUR_MS, MIN_ORPHAN_AGE_HOURS } from "./config.js";
import { FileReaper } from "./file-reaper.js";

/** S3 gives a file's time in whole seconds to a commit, and perhaps more finely to a listing. */
const TIME_SLACK_MS = 1000;
/** The rest are left to the next run. */
const MAX_ORPHANS = 1_000_000;

export function checkOrphanAge(hours: number): void {
  if (hours >= MIN_ORPHAN_AGE_HOURS) return;
  refuse(
    `orphans must be at least ${MIN_ORPHAN_AGE_HOURS} hours old, not ${hours}: a writer may yet commit a younger file`,
  );
}

/** Deletes the old files below the table's location to which nothing leads, and gives them. */
export async function removeOrphans(
  catalog: Catalog,
  tableId: string,
  { olderThanHours, dryRun = false, signal }: { olderThanHours: number; dryRun?: boolean; signal?: AbortSignal },
): Promise<ListedFile[]> {
  checkOrphanAge(olderThanHours);
  const { runtime, settings } = catalog.context;
  const nowMs = runtime.clock.now();
  const cutoffMs = Math.max(0, Math.floor(nowMs - olderThanHours * HOUR_MS));
  // From here on no commit can add an older file, so what the table does not lead to now, it never will.
  const table = await (dryRun ? catalog.loadTable({ id: tableId }) : catalog.publishCutoff({ id: tableId }, cutoffMs));
  const reaper = new FileReaper(catalog, table, () => false, signal);
  await reaper.refresh();
  const earlier = versionAt(table, nowMs - settings.readerGraceMs);
  if (earlier !== undefined) await reaper.spareVersion(earlier);

  const orphans: ListedFile[] = [];
  for await (const file of table.files.list(table.record.location)) {
    signal?.throwIfAborted();
    const isOld = (file.modifiedAtMs ?? Infinity) < cutoffMs - TIME_SLACK_MS;
    if (!isOld || reaper.needed.has(file.path) || !isTableFile(table.record, file, reaper.within(file.path))) continue;
    if (orphans.push(file) === MAX_ORPHANS) break;
  }
  if (dryRun) return orphans;
  const deleted = new Set(await reaper.delete(orphans.map(({ path }) => path)));
  return orphans.filter(({ path }) => deleted.has(path));
}

/**
 * The metadata file that was current then, or else the oldest that is known. Through it the readers of a snapshot that
 * another engine has expired since get their grace period too.
 */
function versionAt({ metadata }: CatalogTable, timeMs: number): string | undefined {
  if (metadata["last-updated-ms"] <= timeMs) return undefined;
  const log = metadata["metadata-log"];
  return (log.findLast((entry) => entry["timestamp-ms"] <= timeMs) ?? log[0])?.["metadata-file"];
}

function isTableFile(record: TableRecord, file: ListedFile, relativePath: string | undefined): boolean {
  if (relativePath === undefined || relativePath === "metadata/version-hint.text") return false;
  // Hadoop's hidden files, as Spark spares them. A partition's folder may begin with an underscore.
  if (relativePath.split("/").some((part) => /^[._][^=]*$/.test(part))) return false;
  return mayBeOwn(record, file, relativePath);
}
