import { hasCode } from "../../base/errors.js";
import { pacedSort } from "../../base/paced-sort.js";
import { Pacer } from "../../base/pacer.js";
import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import type { ManifestEntry } from "../manifest.js";
import { liveFileCount, type ManifestFile } from "../manifest-list.js";
import { comparePartitions, valuesOf } from "../partition-tuple.js";
import { MAX_MANIFEST_ENTRIES } from "../revise-manifests.js";
import { liveEntriesOf } from "../scan/plan-files.js";
import { inParallel } from "../table-files.js";
import { boundSpecOf } from "../table-metadata.js";
import type { Change } from "../write/change.js";
import { discard } from "../write/commit-change.js";
import { writeManifest } from "../write/write-manifest.js";
import { commitRewrite } from "./commit-rewrite.js";
import { currentManifests } from "./inventory.js";
import { planManifestRewrite } from "./manifest-plan.js";

export interface ManifestRewrite {
  readonly removedManifests: number;
  readonly addedManifests: number;
}

type Replacement = NonNullable<Change["manifests"]>;

/** Merges the main branch's small manifests, and sorts those that overlap, so that a plan reads few. */
export async function rewriteManifests(
  catalog: Catalog,
  tableId: string,
  { isQuiet, dryRun = false }: { isQuiet: boolean; dryRun?: boolean },
): Promise<ManifestRewrite> {
  const first = await catalog.loadTable({ id: tableId });
  if (dryRun) {
    const groups = planManifestRewrite(first.metadata, await currentManifests(first), isQuiet);
    const entriesIn = (group: ManifestFile[]): number => group.reduce((sum, one) => sum + liveFileCount(one), 0);
    const addedManifests = groups.reduce((sum, group) => sum + Math.ceil(entriesIn(group) / MAX_MANIFEST_ENTRIES), 0);
    return { removedManifests: groups.flat().length, addedManifests };
  }
  const written: string[] = [];
  let replacements: Replacement[] = [];
  const prepare = async (table: CatalogTable): Promise<Change | undefined> => {
    const manifests = await currentManifests(table);
    const listed = new Set(manifests.map((manifest) => manifest.manifest_path));
    // An append replaces no manifest, so the work of an earlier attempt mostly stands.
    replacements = replacements.filter(({ replaced }) => replaced.every((one) => listed.has(one.manifest_path)));
    if (replacements.length === 0) {
      for (const replaced of planManifestRewrite(table.metadata, manifests, isQuiet)) {
        replacements.push({ replaced, added: await writeSorted(catalog, table, replaced, written) });
      }
    }
    return replacements.length === 0 ? undefined : { operation: "replace", manifests: joined(replacements) };
  };
  try {
    await commitRewrite(catalog, tableId, prepare);
  } catch (error) {
    if (!hasCode(error, "unknown_outcome")) await discard(first.files, written);
    throw error;
  }
  const { replaced, added } = joined(replacements);
  const committed = new Set(added.map((manifest) => manifest.manifest_path));
  const unused = written.filter((path) => !committed.has(path));
  await discard(first.files, unused);
  return { removedManifests: replaced.length, addedManifests: added.length };
}

function joined(replacements: readonly Replacement[]): Replacement {
  return { replaced: replacements.flatMap((one) => one.replaced), added: replacements.flatMap((one) => one.added) };
}

async function writeSorted(
  catalog: Catalog,
  { files, metadata }: CatalogTable,
  manifests: readonly ManifestFile[],
  written: string[],
): Promise<ManifestFile[]> {
  const pacer = new Pacer();
  const specId = manifests[0]!.partition_spec_id;
  const spec = boundSpecOf(metadata, specId);
  const read = async (manifest: ManifestFile): Promise<readonly ManifestEntry[]> => {
    const entries = await liveEntriesOf(files, manifest);
    if (pacer.spend(200 + 50 * entries.length)) await pacer.rest();
    return entries;
  };
  const placed = (await inParallel(manifests, read)).flat().map((entry) => ({
    entry,
    // NaN has no place in an order.
    partition: valuesOf(spec, entry.data_file.partition).map((value) => (Number.isNaN(value) ? null : value)),
  }));
  const sorted = await pacedSort(
    placed,
    (a, b) => comparePartitions(a.partition, b.partition) || a.entry.sequence_number - b.entry.sequence_number,
    pacer,
  );
  // Evenly, so that none of several is small.
  const size = Math.ceil(sorted.length / Math.ceil(sorted.length / MAX_MANIFEST_ENTRIES));
  const added: ManifestFile[] = [];
  for (let start = 0; start < sorted.length; start += size) {
    const entries = sorted.slice(start, start + size).map(({ entry }) => entry);
    const manifest = await writeManifest({ files, metadata, runtime: catalog.context.runtime }, specId, entries);
    written.push(manifest.manifest_path);
    added.push(manifest);
    await pacer.rest();
  }
  return added;
}
