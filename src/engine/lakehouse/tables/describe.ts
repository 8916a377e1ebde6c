import { allPathsOf, nameOfPath } from "../../../tables/write/field-paths.js";
import type { OpenTable } from "../../../tables/open-table.js";
import {
  currentSchema,
  currentSnapshot,
  defaultSpec,
  type Snapshot,
  type TableMetadata,
} from "../../../tables/table-metadata.js";
import { formatType } from "../../../tables/write/column-syntax.js";
import { formatPartitionTerm } from "../../../tables/write/partition-syntax.js";
import type { HistoryReply, SnapshotDescription, TableDescription, TableRequest } from "./requests.js";

export function describeTable(
  { bucket, table }: TableRequest,
  { metadata, metadataLocation }: OpenTable,
): TableDescription {
  const schema = currentSchema(metadata);
  const names = new Map(allPathsOf(schema.fields).map((path) => [path.at(-1)!.id, nameOfPath(path)]));
  const nameOf = (id: number): string => names.get(id) ?? `#${id}`;
  const snapshot = currentSnapshot(metadata);
  return {
    bucket,
    table,
    formatVersion: metadata["format-version"],
    location: metadata.location,
    metadataLocation,
    columns: schema.fields.map(({ id, name, type, required, doc }) => ({
      id,
      name,
      type: formatType(type),
      required,
      doc,
    })),
    identifiers: (schema["identifier-field-ids"] ?? []).map(nameOf),
    partitionBy: defaultSpec(metadata).fields.map(({ "source-id": id, transform }) =>
      formatPartitionTerm({ column: nameOf(id), transform }),
    ),
    properties: metadata.properties,
    refs: Object.entries(metadata.refs).map(([name, ref]) => ({
      name,
      type: ref.type,
      snapshot: String(ref["snapshot-id"]),
    })),
    snapshot: snapshot && describerOf(metadata)(snapshot),
  };
}

export function describerOf({ refs }: TableMetadata): (snapshot: Snapshot) => SnapshotDescription {
  const namesAt = new Map<bigint, { tag: string[]; branch: string[] }>();
  for (const [name, { type, "snapshot-id": id }] of Object.entries(refs)) {
    if (!namesAt.has(id)) namesAt.set(id, { tag: [], branch: [] });
    namesAt.get(id)![type].push(name);
  }
  return ({
    "snapshot-id": id,
    "parent-snapshot-id": parentId,
    "timestamp-ms": ms,
    summary: { operation, ...summary },
  }) => ({
    id: String(id),
    parentId: parentId?.toString(),
    timestamp: new Date(ms).toISOString(),
    operation,
    summary,
    tags: namesAt.get(id)?.tag ?? [],
    branches: namesAt.get(id)?.branch ?? [],
  });
}

export function describeHistory(metadata: TableMetadata): HistoryReply {
  const parents = new Map(metadata.snapshots.map((one) => [one["snapshot-id"], one["parent-snapshot-id"]]));
  const ancestors = new Set<bigint>();
  for (let id = metadata["current-snapshot-id"]; id !== undefined && !ancestors.has(id); id = parents.get(id)) {
    ancestors.add(id);
  }
  const describe = describerOf(metadata);
  return {
    snapshots: metadata.snapshots
      .toSorted((a, b) => a["sequence-number"] - b["sequence-number"] || a["timestamp-ms"] - b["timestamp-ms"])
      .map((snapshot) => ({ ...describe(snapshot), isAncestor: ancestors.has(snapshot["snapshot-id"]) })),
  };
}
