import { SeracError, unless } from "../../base/errors.js";
import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import { pathBelow } from "../catalog/claims.js";
import { allowsDeletion } from "../catalog/own-files.js";
import { openTable } from "../open-table.js";
import { inParallel } from "../table-files.js";
import { ReachableFiles } from "./reachable-files.js";
import { type RetiredSnapshot, retiredSnapshotsOf, toRetired } from "./retired-snapshots.js";

/** So many files are deleted on the strength of one look at the table. */
const FILES_PER_BATCH = 256;

/** Why no file of the table may be deleted, if so. */
export async function obstacleToDeletion(catalog: Catalog, table: CatalogTable): Promise<string | undefined> {
  if (!allowsDeletion(table.metadata)) return "the table's property gc.enabled is false";
  if (await catalog.sharesLocation(table.record))
    return "another table has files at, within or around the table's location";
  return undefined;
}

/** The one way by which maintenance deletes a file that was ever committed, or that another wrote. */
export class FileReaper {
  /** What must stay. It only grows. */
  readonly needed: ReachableFiles;
  private readonly seenIds = new Set<string>();

  /** `isReleased` picks the retired snapshots whose files may go, unless a reader claims them. */
  constructor(
    private readonly catalog: Catalog,
    private readonly table: CatalogTable,
    private readonly isReleased: (retired: RetiredSnapshot) => boolean,
    private readonly signal?: AbortSignal,
  ) {
    this.needed = new ReachableFiles(table.files);
  }

  /** The part of a path below the table's location. Undefined for a file that lies elsewhere, which is never deleted. */
  within(path: string): string | undefined {
    return pathBelow(this.table.files, this.table.record.location, path);
  }

  /** Adds to `needed` what the table and its readers need now. Gives the retired snapshots that nobody needs. */
  async refresh(): Promise<RetiredSnapshot[]> {
    this.signal?.throwIfAborted();
    const { catalog } = this;
    const { id, location } = this.table.record;
    // In this order: a snapshot is noted as retired before it leaves the table, so one of the two reads sees it.
    const table = await catalog.loadTable({ id });
    const retired = await catalog.ledger.read((records) => retiredSnapshotsOf(records, id));
    const claimed = await catalog.claimedSnapshots(id);
    const obstacle = table.record.location === location ? await obstacleToDeletion(catalog, table) : "the table moved";
    if (obstacle !== undefined) throw new SeracError("conflict", `no more files were deleted, since ${obstacle}`);

    const isFree = (one: RetiredSnapshot): boolean => this.isReleased(one) && !claimed.has(one.id);
    await this.needed.addTable(table);
    await this.needed.addRetired(retired.filter((one) => !isFree(one)));
    for (const snapshot of table.metadata.snapshots) this.seenIds.add(String(snapshot["snapshot-id"]));
    for (const one of retired) this.seenIds.add(one.id);
    await this.findClaimed(table, claimed);
    return retired.filter(isFree);
  }

  /** Deletes those of the files that are not needed, and gives their paths. */
  async delete(paths: Iterable<string>): Promise<string[]> {
    const mayGo = (path: string): boolean => this.within(path) !== undefined && !this.needed.has(path);
    const candidates = [...paths].filter(mayGo);
    const deleted: string[] = [];
    for (let start = 0; start < candidates.length; start += FILES_PER_BATCH) {
      await this.refresh();
      const batch = candidates.slice(start, start + FILES_PER_BATCH).filter(mayGo);
      await inParallel(batch, (path) => this.table.files.delete(path));
      deleted.push(...batch);
    }
    return deleted;
  }

  /** Spares the snapshots of an earlier version of the table, if its metadata file is still there. */
  async spareVersion(metadataLocation: string, isWanted: (id: string) => boolean = () => true): Promise<void> {
    const earlier = await openTable(this.table.files, metadataLocation).catch(unless("corrupt"));
    if (!earlier) return;
    const snapshots = toRetired(earlier.metadata, earlier.metadata.snapshots, 0).filter(({ id }) => isWanted(id));
    await this.needed.addRetired(snapshots);
    for (const { id } of snapshots) this.seenIds.add(id);
  }

  /** A snapshot that another engine expired under its reader is in no record of ours. */
  private async findClaimed({ metadata }: CatalogTable, claimed: ReadonlySet<string>): Promise<void> {
    const isLost = (id: string): boolean => claimed.has(id) && !this.seenIds.has(id);
    for (const entry of metadata["metadata-log"].toReversed()) {
      if ([...claimed].some(isLost)) await this.spareVersion(entry["metadata-file"], isLost);
    }
    const lost = [...claimed].find(isLost);
    if (lost === undefined) return;
    throw new SeracError("conflict", `no more files were deleted, since a reader holds the expired snapshot ${lost}`);
  }
}
