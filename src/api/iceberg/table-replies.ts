import { createHash } from "node:crypto";
import { metadataToJson, type TableMetadata } from "../../tables/table-metadata.js";
import type { Answer, Call } from "./call.js";

interface Table {
  /** A staged table has none. */
  readonly metadataLocation?: string;
  readonly metadata: TableMetadata;
}

export type SnapshotChoice = "all" | "refs";

export function configOf({ lakehouse, serverUrl }: Call, { metadata }: Table): Record<string, string> {
  return lakehouse.locations.clientConfig(metadata.location, serverUrl);
}

/** The spec's LoadTableResult, which also serves as its CommitTableResponse. */
export function tableAnswer(call: Call, table: Table, snapshots: SnapshotChoice = "all"): Answer {
  const { metadataLocation, metadata } = table;
  const config = configOf(call, table);
  const shown = snapshots === "all" ? metadata : withOnlyRefs(metadata);
  const digest = createHash("sha256").update(JSON.stringify([metadataLocation, snapshots, config]));
  return {
    body: { "metadata-location": metadataLocation, metadata: metadataToJson(shown), config },
    etag: metadataLocation === undefined ? undefined : `"${digest.digest("hex").slice(0, 32)}"`,
  };
}

export function matchesEtag(ifNoneMatch: string | undefined, etag: string | undefined): boolean {
  return (ifNoneMatch ?? "").split(",").some((tag) => [etag, "*"].includes(tag.trim().replace(/^W\//, "")));
}

function withOnlyRefs(metadata: TableMetadata): TableMetadata {
  const named = new Set(Object.values(metadata.refs).map((ref) => ref["snapshot-id"]));
  return { ...metadata, snapshots: metadata.snapshots.filter((snapshot) => named.has(snapshot["snapshot-id"])) };
}
