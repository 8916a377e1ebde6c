import { corrupt, quote, refuse, SeracError } from "../../base/errors.js";
import type { OpenTable } from "../open-table.js";
import type { Schema } from "../schema.js";
import { currentSchema, currentSnapshot, MAIN_BRANCH, type Snapshot, snapshotById } from "../table-metadata.js";

/** With none, the current snapshot. An id overrides the others, and a time with a ref looks among its ancestors. */
export interface SnapshotChoice {
  readonly ref?: string;
  readonly snapshotId?: string;
  readonly asOfMs?: number;
  /** The schema to read with, in place of the one that goes with the choice. */
  readonly schemaId?: number;
}

interface Version {
  readonly snapshot: Snapshot | undefined;
  readonly schema: Schema;
}

export function chooseVersion(table: OpenTable, choice: SnapshotChoice): Version {
  const version = chooseSnapshot(table, choice);
  if (choice.schemaId === undefined) return version;
  const schema = table.metadata.schemas.find((one) => one["schema-id"] === choice.schemaId);
  if (!schema) throw new SeracError("not_found", `the table has no schema ${choice.schemaId}`);
  return { ...version, schema };
}

/** A branch is read with the table's current schema, and any other choice with its snapshot's. */
function chooseSnapshot(table: OpenTable, { ref = MAIN_BRANCH, snapshotId, asOfMs }: SnapshotChoice): Version {
  const { metadata } = table;
  const withOwnSchema = (snapshot: Snapshot): Version => ({
    snapshot,
    schema: metadata.schemas.find((one) => one["schema-id"] === snapshot["schema-id"]) ?? currentSchema(metadata),
  });
  if (snapshotId !== undefined) return withOwnSchema(byId(table, snapshotId));
  const head = ref === MAIN_BRANCH ? currentSnapshot(metadata) : byRef(table, ref);
  if (asOfMs !== undefined) return withOwnSchema(asOf(table, ref, head, asOfMs));
  return head && metadata.refs[ref]?.type === "tag"
    ? withOwnSchema(head)
    : { snapshot: head, schema: currentSchema(metadata) };
}

function byId({ metadata }: OpenTable, id: string): Snapshot {
  if (!/^-?\d{1,19}$/.test(id)) refuse(`${quote(id)} is no snapshot id; an id is a whole number of up to 19 digits`);
  const snapshot = snapshotById(metadata, BigInt(id));
  if (!snapshot) throw new SeracError("not_found", `the table has no snapshot ${id}; it may have expired`);
  return snapshot;
}

function byRef({ metadata, metadataLocation }: OpenTable, name: string): Snapshot {
  const ref = Object.hasOwn(metadata.refs, name) ? metadata.refs[name] : undefined;
  if (!ref) throw new SeracError("not_found", `the table has no branch or tag ${quote(name)}`);
  const snapshot = snapshotById(metadata, ref["snapshot-id"]);
  if (!snapshot) throw corrupt(metadataLocation, `lacks the snapshot ${ref["snapshot-id"]} of ${quote(name)}`);
  return snapshot;
}

/** For the main branch the log decides, since a rollback makes an old snapshot current again. */
function asOf({ metadata }: OpenTable, ref: string, head: Snapshot | undefined, ms: number): Snapshot {
  const time = new Date(ms);
  if (Number.isNaN(time.getTime())) refuse(`${ms} is no time in milliseconds since 1970`);
  const log = metadata["snapshot-log"];
  let found = head;
  if (ref === MAIN_BRANCH && log.length > 0) {
    found = snapshotById(metadata, log.findLast((entry) => entry["timestamp-ms"] <= ms)?.["snapshot-id"]);
  } else {
    const unvisited = new Map(metadata.snapshots.map((snapshot) => [snapshot["snapshot-id"], snapshot]));
    while (found && found["timestamp-ms"] > ms) {
      unvisited.delete(found["snapshot-id"]);
      found = unvisited.get(found["parent-snapshot-id"] ?? -1n);
    }
  }
  if (found) return found;
  throw new SeracError(
    "not_found",
    `the table has no snapshot as of ${time.toISOString()}; it is newer, or that one has expired`,
  );
}
