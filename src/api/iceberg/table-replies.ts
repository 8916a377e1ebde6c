import { createHash } from "node:crypto";
import { writeLocationsOf } from "../../tables/catalog/metadata-files.js";
import { reachOf } from "../../tables/catalog/reach.js";
import type { TableRecord } from "../../tables/catalog/records.js";
import { canonicalFolder } from "../../tables/files/paths.js";
import { metadataToJson, type TableMetadata } from "../../tables/table-metadata.js";
import type { Answer, Call } from "./call.js";

interface Table {
  /** A staged table has none. */
  readonly metadataLocation?: string;
  readonly metadata: TableMetadata;
  /** An index and a staged table have none. */
  readonly record?: TableRecord;
}

export type SnapshotChoice = "all" | "refs";

/** Clients load a table for each query or job, and not all can renew credentials within one. */
const VENDED_SECONDS = 6 * 3600;

/** On a server with keys, its credentials are the caller's own, but only for this table's files. */
export function configOf({ lakehouse, permit, serverUrl }: Call, { metadata, record }: Table): Record<string, string> {
  const config = lakehouse.locations.clientConfig(metadata.location, serverUrl);
  if (!("s3.access-key-id" in config) || permit.caller.keyId === undefined) return config;
  const places = (record ? reachOf(record) : writeLocationsOf(metadata)).map(canonicalFolder);
  const locations = places.filter((place) => "bucket" in (lakehouse.locations.placeOf(place) ?? {}));
  const token = permit.engine.keys.mint(permit.caller, { locations, seconds: VENDED_SECONDS });
  return {
    ...config,
    "s3.access-key-id": token.accessKeyId,
    "s3.secret-access-key": token.secretAccessKey,
    "s3.session-token": token.sessionToken,
    "s3.session-token-expires-at-ms": String(token.expiresAtMs),
  };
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
