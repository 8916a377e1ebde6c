import { refuse } from "../../base/errors.js";
import { currentSchema, MAIN_BRANCH, snapshotById, type TableMetadata } from "../table-metadata.js";
import { Draft, without } from "./draft.js";
import { checkSchemaChange } from "./evolution.js";
import { PREVIOUS_VERSIONS_PROPERTY, removeProperties, setProperties, upgradeFormatVersion } from "./properties.js";
import type { TableRequirement } from "./requirements.js";
import { addSchema, removeSchemas, setCurrentSchema } from "./schemas.js";
import {
  addSnapshot,
  checkRefs,
  removeRef,
  removeSnapshots,
  removeStatistics,
  setRef,
  setStatistics,
} from "./snapshots.js";
import { addSortOrder, addSpec, checkDefaultsFit, removeSpecs, setDefaultSortOrder, setDefaultSpec } from "./specs.js";
import type { TableUpdate } from "./updates.js";

const DEFAULT_PREVIOUS_VERSIONS = 100;

export interface UpdateOptions {
  readonly nowMs: number;
  /** Where `base` is stored, for the metadata log. */
  readonly metadataLocation?: string;
  /** They are not checked here, but show whether an engine means to replace a table that has no rows. */
  readonly requirements?: readonly TableRequirement[];
}

/** Gives `base` itself if the updates change nothing. */
export function applyUpdates(
  base: TableMetadata,
  updates: readonly TableUpdate[],
  { nowMs, metadataLocation, requirements = [] }: UpdateOptions,
): TableMetadata {
  const draft = new Draft(base, Math.floor(nowMs));
  for (const update of withRemovalsJoined(updates)) applyUpdate(draft, update);
  if (draft.metadata === base) return base;
  checkRefs(draft.metadata, base);
  const isReplacement =
    base["current-snapshot-id"] === undefined
      ? asksToReplace(requirements)
      : updates.some((update) => update.action === "remove-snapshot-ref" && update["ref-name"] === MAIN_BRANCH);
  checkSuccessor(base, draft.metadata, isReplacement);
  if (metadataLocation !== undefined) {
    const limit = Number.parseInt(draft.metadata.properties[PREVIOUS_VERSIONS_PROPERTY] ?? "");
    const log = [
      ...base["metadata-log"],
      { "metadata-file": metadataLocation, "timestamp-ms": base["last-updated-ms"] },
    ];
    draft.set("metadata-log", log.slice(-Math.max(1, Number.isNaN(limit) ? DEFAULT_PREVIOUS_VERSIONS : limit)));
  }
  return finish(draft);
}

/**
 * Iceberg's Java library sends an update for each snapshot that it expires, and between them the removal of its
 * statistics. One at a time, each would be a pass over all the snapshots.
 */
function withRemovalsJoined(updates: readonly TableUpdate[]): TableUpdate[] {
  const joined: TableUpdate[] = [];
  let ids: bigint[] | undefined;
  for (const update of updates) {
    if (update.action === "remove-snapshots") {
      if (!ids) joined.push({ ...update, "snapshot-ids": (ids = []) });
      for (const id of update["snapshot-ids"]) ids.push(id);
      continue;
    }
    if (update.action !== "remove-statistics" && update.action !== "remove-partition-statistics") ids = undefined;
    joined.push(update);
  }
  return joined;
}

/** REPLACE TABLE gives out new field ids, and unlike ALTER TABLE does not mind which schema is current. */
function asksToReplace(requirements: readonly TableRequirement[]): boolean {
  const types = requirements.map(({ type }) => type);
  return types.includes("assert-last-assigned-field-id") && !types.includes("assert-current-schema-id");
}

/** A replacement may have any schema, provided that its main branch keeps no earlier rows. */
export function checkSuccessor(base: TableMetadata, next: TableMetadata, isReplacement: boolean): void {
  const changed = (name: keyof TableMetadata): boolean => base[name] !== next[name];
  if (!isReplacement || continuesHistory(base, next)) {
    const known = new Set(base.schemas.map((schema) => schema["schema-id"]));
    const current = currentSchema(next);
    for (const schema of next.schemas) {
      const becomesCurrent = schema === current && schema !== currentSchema(base);
      if (becomesCurrent || !known.has(schema["schema-id"])) checkSchemaChange(base, schema);
    }
  }
  if (changed("current-schema-id") || changed("default-spec-id") || changed("default-sort-order-id")) {
    checkDefaultsFit(next);
  }
  if (changed("schemas") || changed("snapshots")) checkSnapshotSchemas(next, base);
}

function continuesHistory(base: TableMetadata, next: TableMetadata): boolean {
  const seen = new Set<bigint>();
  for (let id = next["current-snapshot-id"]; id !== undefined && !seen.has(id);) {
    if (snapshotById(base, id)) return true;
    seen.add(id);
    id = snapshotById(next, id)?.["parent-snapshot-id"];
  }
  return false;
}

/** A flaw that `base` had already holds up no commit. */
export function checkSnapshotSchemas(next: TableMetadata, base?: TableMetadata): void {
  const lacks = ({ schemas }: TableMetadata, id: number): boolean => schemas.every((one) => one["schema-id"] !== id);
  for (const { "snapshot-id": id, "schema-id": schemaId } of next.snapshots) {
    if (schemaId === undefined || !lacks(next, schemaId)) continue;
    if (base && lacks(base, schemaId) && snapshotById(base, id)) continue;
    refuse(`snapshot ${id} has the schema ${schemaId}, which the table would lack`);
  }
}

export function finish(draft: Draft): TableMetadata {
  const { "last-updated-ms": before, "snapshot-log": log } = draft.metadata;
  draft.set("last-updated-ms", Math.max(draft.nowMs, before, log.at(-1)?.["timestamp-ms"] ?? 0));
  return draft.metadata;
}

export function applyUpdate(draft: Draft, update: TableUpdate): void {
  const { metadata } = draft;
  switch (update.action) {
    case "assign-uuid":
      if (!metadata["table-uuid"]) return draft.set("table-uuid", update.uuid);
      if (metadata["table-uuid"].toLowerCase() === update.uuid.toLowerCase()) return;
      return refuse(`the table has the UUID ${metadata["table-uuid"]}, which cannot change`);
    case "upgrade-format-version":
      return upgradeFormatVersion(draft, update["format-version"]);
    case "add-schema":
      return addSchema(draft, update);
    case "set-current-schema":
      return setCurrentSchema(draft, update["schema-id"]);
    case "remove-schemas":
      return removeSchemas(draft, update["schema-ids"]);
    case "add-spec":
      return addSpec(draft, update.spec);
    case "set-default-spec":
      return setDefaultSpec(draft, update["spec-id"]);
    case "remove-partition-specs":
      return removeSpecs(draft, update["spec-ids"]);
    case "add-sort-order":
      return addSortOrder(draft, update["sort-order"]);
    case "set-default-sort-order":
      return setDefaultSortOrder(draft, update["sort-order-id"]);
    case "add-snapshot":
      return addSnapshot(draft, update.snapshot);
    case "set-snapshot-ref":
      return setRef(draft, update);
    case "remove-snapshots":
      return removeSnapshots(draft, update["snapshot-ids"]);
    case "remove-snapshot-ref":
      return removeRef(draft, update["ref-name"]);
    case "set-location":
      return draft.set("location", withoutEndSlash(update.location));
    case "set-properties":
      return setProperties(draft, update.updates);
    case "remove-properties":
      return removeProperties(draft, update.removals);
    case "set-statistics":
      if ((update["snapshot-id"] ?? update.statistics["snapshot-id"]) !== update.statistics["snapshot-id"]) {
        refuse(`the statistics are of snapshot ${update.statistics["snapshot-id"]}, not ${update["snapshot-id"]}`);
      }
      return setStatistics(draft, "statistics", update.statistics);
    case "remove-statistics":
      return removeStatistics(draft, "statistics", update["snapshot-id"]);
    case "set-partition-statistics":
      return setStatistics(draft, "partition-statistics", update["partition-statistics"]);
    case "remove-partition-statistics":
      return removeStatistics(draft, "partition-statistics", update["snapshot-id"]);
    case "add-encryption-key": {
      const [keys, key] = [metadata["encryption-keys"] ?? [], update["encryption-key"]];
      if (keys.every((other) => other["key-id"] !== key["key-id"])) draft.set("encryption-keys", [...keys, key]);
      return;
    }
    case "remove-encryption-key":
      return draft.set(
        "encryption-keys",
        without(metadata["encryption-keys"], (key) => key["key-id"] === update["key-id"]),
      );
  }
}

export function withoutEndSlash(location: string): string {
  let end = location.length;
  while (location[end - 1] === "/") end--;
  return location.slice(0, end);
}
