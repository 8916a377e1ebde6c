// One round under one claim: pin the table, bring the index to that snapshot, and delete the maps that are outdated.
import pLimit from "p-limit";
import { hasCode } from "../../../base/errors.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { formatTableSource } from "../sources/table-source.js";
import { type Columns, followColumns } from "./binding.js";
import type { Claim } from "./claim.js";
import { Copier } from "./copier.js";
import type { LinkRecord, TableVersion } from "./link-record.js";
import type { Link } from "./link.js";
import { LinkedIndex } from "./linked-index.js";
import { Rebuild } from "./rebuild.js";
import type { MappedFile } from "./row-map.js";
import { type Donor, donorOf } from "./text-vectors.js";

const PARALLEL_DELETES = 16;

export function columnsOf(table: PinnedTable, { source, serving, building }: LinkRecord): Columns {
  return followColumns(table, formatTableSource(source), (building ?? serving).binding);
}

export function versionOf({ tableId, snapshotId, committedAtMs }: TableVersion): TableVersion {
  return { tableId, snapshotId, committedAtMs };
}

/** If it returns, the claim is given up. */
export async function runRound(link: Link, claim: Claim): Promise<void> {
  const index = new LinkedIndex(link.access, claim.record.name, link.id, () => claim.check());
  const rebuild = new Rebuild(link, claim, index);
  await rebuild.takeOver();
  await link.sources.read(claim.record.source, async (table) => {
    const columns = columnsOf(table, claim.record);
    const copy = (): Promise<readonly MappedFile[]> => copySnapshot(link, claim, index, rebuild, table, columns);
    const files = await copy().catch(async (error: unknown) => {
      if (!hasCode(error, "corrupt") || !error.objectKey?.startsWith(link.data.prefix)) throw error;
      // The maps are derived from the table, so a rebuild makes them again.
      const role = claim.record.building ? "building" : "serving";
      await claim.change((record) => ({ [role]: { ...record[role]!, isAbandoned: true } }));
      return copy();
    });
    await finish(link, claim, table, columns, files);
  });
}

async function copySnapshot(
  link: Link,
  claim: Claim,
  serving: LinkedIndex,
  rebuild: Rebuild,
  table: PinnedTable,
  columns: Columns,
): Promise<readonly MappedFile[]> {
  const successor = await rebuild.prepare(columns);
  const { definition } = await serving.latestRoot();
  let donor: Promise<Donor> | undefined;
  const files = await new Copier({
    link,
    claim,
    table,
    columns,
    definition,
    role: successor ? "building" : "serving",
    index: successor ?? serving,
    predecessor: async () => successor && (donor ??= donorOf(serving, definition.textField!)),
  }).run();
  if (successor) await rebuild.promote();
  return files;
}

/** What is listed while the claim holds was written by this round or an earlier one, so no later one can come to need it. */
async function finish(
  { data, vectors }: Link,
  claim: Claim,
  table: TableVersion,
  { binding }: Columns,
  files: readonly MappedFile[],
): Promise<void> {
  const unneeded = new Set(await data.keysUnder());
  await claim.change(({ serving, round }) => ({
    serving: { ...serving, binding },
    synced: { ...versionOf(table), round, atMs: vectors.runtime.clock.now() },
    claim: undefined,
    behindSinceMs: undefined,
    lastError: undefined,
  }));
  unneeded.delete(data.keyOf("files", claim.record.serving.files ?? ""));
  for (const { parts } of files) for (const { id } of parts) unneeded.delete(data.keyOf("rows", id));
  await pLimit(PARALLEL_DELETES).map(unneeded, (key) => vectors.store.delete(key));
}
