import { SeracError } from "../../base/errors.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import { type DataFile, FileContent, type ManifestEntry } from "../manifest.js";
import { ManifestContent, type ManifestFile } from "../manifest-list.js";
import { valuesOf } from "../partition-tuple.js";
import { inParallel } from "../table-files.js";
import { boundSpecOf, type TableMetadata } from "../table-metadata.js";
import type { Change } from "./change.js";
import type { ManifestMemo } from "./manifest-memo.js";
import { partitionKeyOf } from "./partitioner.js";
import type { TableFile } from "./table-file.js";

const FILE_PATH_FIELD_ID = 2147483546;

interface ListedEntry extends TableFile {
  readonly sequenceNumber: ManifestEntry["sequence_number"];
}

export function staleChange(problem: string): SeracError {
  return new SeracError("conflict", `the table changed meanwhile: ${problem}. Nothing was committed`);
}

/** The one data file that a position delete file is aimed at, if its record says so. */
export function aimOf(file: DataFile): string | undefined {
  if (file.content !== FileContent.positionDeletes) return undefined;
  const [lowest, highest] = pathBoundsOf(file);
  return file.referenced_data_file ?? (lowest === highest ? lowest : undefined);
}

function pathBoundsOf({ lower_bounds, upper_bounds }: DataFile): (string | undefined)[] {
  return [lower_bounds, upper_bounds].map((bounds) => {
    const bound = bounds?.find(({ key }) => key === FILE_PATH_FIELD_ID)?.value;
    return bound && Buffer.from(bound).toString();
  });
}

/**
 * Refuses a change that what was committed since its `basedOn` has made wrong. It compares the two snapshots' files,
 * and walks no history, so it holds across a rollback and across the expiry of the snapshots between.
 */
export async function validateChange(
  metadata: TableMetadata,
  change: Change,
  head: readonly ManifestFile[],
  memo: ManifestMemo,
): Promise<void> {
  const aims = new Set((change.added ?? []).flatMap(({ file }) => aimOf(file) ?? []));
  // Dropping a whole file is right whatever was deleted from it meanwhile; copying its rows is not.
  const copied = (change.removed ?? []).filter(({ file }) => file.content === FileContent.data);
  if (aims.size === 0 && copied.length === 0) return;
  const base = await memo.listOf(change.basedOn);

  if (aims.size > 0) {
    const { lost } = await differenceOf(base, head, ManifestContent.data, memo);
    const gone = lost.find(({ file }) => aims.has(file.file_path));
    if (gone) throw staleChange(`rows are to be deleted from "${gone.file.file_path}", which is no longer in it`);
  }
  if (copied.length === 0) return;
  const { gained, lost } = await differenceOf(base, head, ManifestContent.deletes, memo);
  const mayApply = applicabilityTo(metadata, copied);
  const outlives = (deletes: ListedEntry): boolean => stillAppliesAfter(metadata, change, deletes);
  // Deletes that went were rolled back or rewritten. Dropping a file whose last rows they hid would lose those.
  const changed = [...(change.operation === "delete" ? [] : gained.filter((one) => !outlives(one))), ...lost];
  for (const deletes of changed) {
    const path = mayApply(deletes);
    if (path !== undefined) throw staleChange(`the deletes of "${path}" are not those that were read`);
  }
}

/** The live files that only one of two snapshots has. Manifests that they share are not read. */
async function differenceOf(
  base: readonly ManifestFile[],
  head: readonly ManifestFile[],
  content: ManifestContent,
  memo: ManifestMemo,
): Promise<{ gained: ListedEntry[]; lost: ListedEntry[] }> {
  const filesOnlyIn = async (own: readonly ManifestFile[], other: readonly ManifestFile[]): Promise<ListedEntry[]> => {
    const shared = new Set(other.map((manifest) => manifest.manifest_path));
    const apart = own.filter((manifest) => manifest.content === content && !shared.has(manifest.manifest_path));
    const lists = await inParallel(apart, async (manifest) =>
      (await memo.liveEntries(manifest)).map((entry) => ({
        specId: manifest.partition_spec_id,
        file: entry.data_file,
        sequenceNumber: entry.sequence_number,
      })),
    );
    return lists.flat();
  };
  const [before, after] = await Promise.all([filesOnlyIn(base, head), filesOnlyIn(head, base)]);
  const without = (own: ListedEntry[], other: ListedEntry[]): ListedEntry[] => {
    const paths = new Set(other.map(({ file }) => file.file_path));
    return own.filter(({ file }) => !paths.has(file.file_path));
  };
  return { gained: without(after, before), lost: without(before, after) };
}

/** Finds, for a delete file, one of `dataFiles` to which it may apply. */
function applicabilityTo(
  metadata: TableMetadata,
  dataFiles: readonly TableFile[],
): (deletes: TableFile) => string | undefined {
  const placeOf = ({ specId, file }: TableFile): string =>
    `${specId}/${partitionKeyOf(valuesOf(boundSpecOf(metadata, specId), file.partition))}`;
  const paths = new Set(dataFiles.map(({ file }) => file.file_path));
  const byPlace = new Map<string, string[]>();
  for (const data of dataFiles) {
    const place = placeOf(data);
    if (!byPlace.has(place)) byPlace.set(place, []);
    byPlace.get(place)!.push(data.file.file_path);
  }
  return (deletes) => {
    const aim = aimOf(deletes.file);
    if (aim !== undefined) return paths.has(aim) ? aim : undefined;
    const near = isGlobal(metadata, deletes) ? [...paths] : (byPlace.get(placeOf(deletes)) ?? []);
    if (deletes.file.content === FileContent.equalityDeletes) return near[0];
    const [lowest, highest] = pathBoundsOf(deletes.file);
    return near.find((path) => compareUtf8(lowest ?? path, path) <= 0 && compareUtf8(path, highest ?? path) <= 0);
  };
}

function isGlobal(metadata: TableMetadata, { specId }: TableFile): boolean {
  return boundSpecOf(metadata, specId).fields.every(({ transform }) => transform === "void");
}

/** An equality delete reaches rewritten rows that keep an older sequence number, and stay within its scope. */
function stillAppliesAfter(metadata: TableMetadata, change: Change, deletes: ListedEntry): boolean {
  if (deletes.file.content !== FileContent.equalityDeletes) return false;
  if ((change.dataSequenceNumber ?? Infinity) >= deletes.sequenceNumber) return false;
  if (boundSpecOf(metadata, deletes.specId).fields.length === 0) return true;
  return [...(change.added ?? []), ...(change.removed ?? [])].every(({ specId }) => specId === deletes.specId);
}
