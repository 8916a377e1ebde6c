import { quote, refuse } from "../../base/errors.js";
import { READABLE_VERSIONS, type TableMetadata } from "../table-metadata.js";
import type { Draft } from "./draft.js";

export const VERSION_PROPERTY = "format-version";
export const PREVIOUS_VERSIONS_PROPERTY = "write.metadata.previous-versions-max";

/** Engines show these among a table's properties, but work them out from its metadata. */
const RESERVED = [
  VERSION_PROPERTY,
  "uuid",
  "snapshot-count",
  "current-snapshot-id",
  "current-snapshot-summary",
  "current-snapshot-timestamp-ms",
  "current-schema",
  "default-partition-spec",
  "default-sort-order",
];

type Properties = Readonly<Record<string, string>>;

export function parseFormatVersion(version: string | number): TableMetadata["format-version"] {
  return (
    READABLE_VERSIONS.find((known) => String(known) === String(version)) ??
    refuse(`${quote(String(version))} is no format version of this release; use ${READABLE_VERSIONS.join(", ")}`)
  );
}

export function upgradeFormatVersion(draft: Draft, requested: string | number): void {
  const [from, to] = [draft.metadata["format-version"], parseFormatVersion(requested)];
  if (to < from) refuse(`the table has format version ${from}, and cannot go back to ${to}`);
  const unlisted = to > from && draft.metadata.snapshots.find((snapshot) => !snapshot["manifest-list"]);
  if (unlisted)
    refuse(`snapshot ${unlisted["snapshot-id"]} has no manifest list, which version ${to} needs; expire it first`);
  draft.set("format-version", to);
  if (to >= 3) draft.set("next-row-id", draft.metadata["next-row-id"] ?? 0);
}

export function withoutReserved(properties: Properties): Properties {
  return Object.fromEntries(Object.entries(properties).filter(([name]) => !RESERVED.includes(name)));
}

export function setProperties(draft: Draft, { [VERSION_PROPERTY]: version, ...updates }: Properties): void {
  if (version !== undefined) upgradeFormatVersion(draft, version);
  const reserved = RESERVED.find((name) => Object.hasOwn(updates, name));
  if (reserved) refuse(`the property ${quote(reserved)} is reserved: it follows from the table's metadata`);
  const count = updates[PREVIOUS_VERSIONS_PROPERTY];
  if (count !== undefined && !/^-?\d{1,10}$/.test(count)) {
    refuse(`${PREVIOUS_VERSIONS_PROPERTY} is ${quote(count)}; give a whole number`);
  }
  const { properties } = draft.metadata;
  if (Object.entries(updates).some(([name, value]) => properties[name] !== value)) {
    draft.set("properties", { ...properties, ...updates });
  }
}

export function removeProperties(draft: Draft, names: readonly string[]): void {
  const removed = new Set(names);
  const entries = Object.entries(draft.metadata.properties);
  const kept = entries.filter(([name]) => !removed.has(name));
  if (kept.length < entries.length) draft.set("properties", Object.fromEntries(kept));
}
