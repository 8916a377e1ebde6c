// Each version of the table is read from the archive, and judged against what the clients asked for and heard.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { isLive } from "../../../src/tables/manifest.js";
import { entriesOf, manifestsOf, type OpenTable, openTable } from "../../../src/tables/open-table.js";
import { pinIceberg } from "../../../src/tables/scan/pin-iceberg.js";
import type { Snapshot } from "../../../src/tables/table-metadata.js";
import type { ArchivedStore } from "./archive.js";
import type { World } from "./workload.js";

const ascending = (ids: readonly number[]) => ids.toSorted((a, b) => a - b);

/** Oldest first. */
export async function versionsUpTo({ archive }: ArchivedStore, last: string) {
  const versions: OpenTable[] = [];
  for (
    let path: string | undefined = last;
    path;
    path = versions[0].metadata["metadata-log"].at(-1)?.["metadata-file"]
  ) {
    versions.unshift(await openTable(archive, path));
  }
  return versions;
}

async function idsIn(table: OpenTable, snapshotId: string) {
  const pinned = pinIceberg(table, { snapshotId });
  const ids: number[] = [];
  for (const task of (await pinned.plan()).tasks) {
    for await (const { columns } of pinned.read(task, [1])) ids.push(...Array.from(columns[0], Number));
  }
  return ascending(ids);
}

/** Each snapshot is its parent with one write applied, or with none if it is maintenance. No write applies twice. */
export async function checkRows(versions: readonly OpenTable[], { writes, tags, rollbackTargets }: World) {
  const rows = new Map<string, number[]>();
  const inDoubt = new Set(writes.filter(({ snapshot, isRefused }) => snapshot === undefined && !isRefused));
  let head: bigint | undefined;
  for (const version of versions) {
    const [before, id] = [head, String((head = version.metadata["current-snapshot-id"]))];
    if (head === before) continue;
    if (rows.has(id)) {
      assert(rollbackTargets.has(id), `the table went back to snapshot ${id}, and nobody asked for that`);
      continue;
    }
    const snapshot = version.metadata.snapshots.at(-1)!;
    assert.equal(snapshot["parent-snapshot-id"], before, `snapshot ${id} passes over a commit`);
    const [earlier, found] = [rows.get(String(before)) ?? [], await idsIn(version, id)];
    rows.set(id, found);
    if (snapshot.summary.operation === "replace") {
      assert.deepEqual(found, earlier, `maintenance changed the rows from ${earlier.join()} to ${found.join()}`);
      continue;
    }
    const acknowledged = writes.filter((write) => write.snapshot === id);
    const cause = [...(acknowledged.length > 0 ? acknowledged : inDoubt)].find((write) =>
      isDeepStrictEqual(ascending(write.apply(earlier)), found),
    );
    assert(cause, `no write explains that the rows went from ${earlier.join()} to ${found.join()}`);
    // Two deletes may have the same effect, so only an append is used up.
    if (found.length > earlier.length) inDoubt.delete(cause);
  }
  for (const { what, snapshot } of writes) assert(snapshot === undefined || rows.has(snapshot), `the ${what} is lost`);
  const { refs } = versions.at(-1)!.metadata;
  for (const [name, id] of tags) assert.equal(String(refs[name]?.["snapshot-id"]), id, `${name} is lost`);
}

async function filesOf({ files }: OpenTable, snapshot: Snapshot) {
  const paths = [snapshot["manifest-list"]];
  for (const manifest of await manifestsOf(files, snapshot)) {
    const live = (await entriesOf(files, manifest)).filter(isLive);
    paths.push(manifest.manifest_path, ...live.map((entry) => entry.data_file.file_path));
  }
  return paths;
}

/** A snapshot's files stay while any version has it, and for `graceMs` more. In the end, no other file is left. */
export async function checkFiles(versions: readonly OpenTable[], stored: ArchivedStore, graceMs: number) {
  const { archive, deletedAtMs } = stored;
  const last = versions.at(-1)!;
  const needed = new Set([
    last.metadataLocation,
    ...last.metadata["metadata-log"].map((entry) => entry["metadata-file"]),
  ]);
  const seen = new Set<bigint>();
  let neededUntilMs = Infinity;
  for (const version of versions.toReversed()) {
    for (const snapshot of version.metadata.snapshots) {
      if (seen.has(snapshot["snapshot-id"])) continue;
      seen.add(snapshot["snapshot-id"]);
      for (const path of await filesOf(version, snapshot)) {
        assert((deletedAtMs.get(path) ?? Infinity) >= neededUntilMs, `${path} was deleted while it was needed`);
        if (version === last) needed.add(path);
      }
    }
    neededUntilMs = (await archive.stat(version.metadataLocation))!.modifiedAtMs! + graceMs;
  }
  return needed;
}
