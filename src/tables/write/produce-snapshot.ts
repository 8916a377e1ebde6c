import { quote, refuse, SeracError } from "../../base/errors.js";
import { randomBelow } from "../../base/random.js";
import type { Runtime } from "../../base/runtime.js";
import type { TableCommit } from "../catalog/catalog.js";
import { encodeManifestList } from "../manifest-list.js";
import type { OpenTable } from "../open-table.js";
import { summarizeChange } from "../snapshot-summary.js";
import { inParallel } from "../table-files.js";
import { MAIN_BRANCH, type Snapshot, snapshotById, type TableMetadata } from "../table-metadata.js";
import type { Change } from "./change.js";
import { ManifestMemo } from "./manifest-memo.js";
import { nextManifests } from "./next-manifests.js";
import { checkWritable, newMetadataPath } from "./target.js";

export interface ProducedSnapshot {
  readonly snapshot: Snapshot;
  readonly commit: TableCommit;
  /** The manifests and the list that were written for it, and are of no use if the commit is refused. */
  readonly paths: readonly string[];
}

/** Undefined for the main branch of a table without snapshots. */
export function headOf(metadata: TableMetadata, branch = MAIN_BRANCH): Snapshot | undefined {
  const ref = metadata.refs[branch];
  if (!ref && branch !== MAIN_BRANCH) throw new SeracError("not_found", `the table has no branch ${quote(branch)}`);
  if (ref?.type === "tag") refuse(`${quote(branch)} is a tag, which never moves; write to a branch`);
  return snapshotById(metadata, ref?.["snapshot-id"]);
}

/** Writes the manifests and the list of a snapshot on top of this version of the table. It changes nothing yet. */
export async function produceSnapshot(
  { files, metadata }: OpenTable,
  runtime: Runtime,
  change: Change,
  memo = new ManifestMemo(files),
): Promise<ProducedSnapshot> {
  checkWritable(metadata);
  const { branch = MAIN_BRANCH } = change;
  const parent = headOf(metadata, branch);
  const inherited = await memo.listOf(parent);

  const target = { files, metadata, runtime };
  const snapshotId = newSnapshotId(runtime);
  const sequenceNumber = metadata["last-sequence-number"] + 1;
  const next = await nextManifests({ target, snapshotId, sequenceNumber, memo }, change, inherited);
  const added = (change.added ?? []).map(({ file }) => file);
  const snapshot: Snapshot = {
    "snapshot-id": snapshotId,
    "parent-snapshot-id": parent?.["snapshot-id"],
    "sequence-number": sequenceNumber,
    "timestamp-ms": Math.max(Math.floor(runtime.clock.now()), (parent?.["timestamp-ms"] ?? 0) + 1),
    "manifest-list": newMetadataPath(target, `snap-${snapshotId}-`, ".avro"),
    summary: {
      ...change.summary,
      operation: change.operation,
      ...summarizeChange(parent, added, next.removed),
      "engine-name": "serac",
    },
    "schema-id": metadata["current-schema-id"],
  };
  const written = [
    ...next.encoded.map(({ manifest, bytes }) => ({ path: manifest.manifest_path, bytes })),
    {
      path: snapshot["manifest-list"],
      bytes: encodeManifestList(snapshot, next.manifests, runtime.random, snapshot["manifest-list"]),
    },
  ];
  await inParallel(written, ({ path, bytes }) => files.write(path, bytes));

  const commit: TableCommit = {
    requirements: [{ type: "assert-ref-snapshot-id", ref: branch, "snapshot-id": parent?.["snapshot-id"] }],
    updates: [
      { action: "add-snapshot", snapshot },
      // With the branch's own settings of retention, which an update that lacked them would clear.
      {
        ...metadata.refs[branch],
        action: "set-snapshot-ref",
        "ref-name": branch,
        type: "branch",
        "snapshot-id": snapshotId,
      },
    ],
  };
  return { snapshot, commit, paths: written.map(({ path }) => path) };
}

/** Positive, and of 63 bits. */
function newSnapshotId({ random }: Runtime): bigint {
  return (BigInt(randomBelow(random, 2 ** 31)) << 32n) | BigInt(1 + randomBelow(random, 2 ** 32 - 1));
}
