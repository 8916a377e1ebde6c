import { quote, SeracError } from "../../base/errors.js";
import type { DeltaMetadata, Protocol } from "./actions.js";

const MAX_READER_VERSION = 3;

/** A table with variant columns opens, and reading such a column is refused, as in Iceberg. */
const READER_FEATURES = new Set([
  "columnMapping",
  "deletionVectors",
  "timestampNtz",
  "typeWidening",
  "typeWidening-preview",
  "v2Checkpoint",
  "vacuumProtocolCheck",
  "variantType",
  "variantType-preview",
  "variantShredding",
  "variantShredding-preview",
]);

export type ColumnMapping = "none" | "name" | "id";

export function unsupported(folder: string, what: string): SeracError {
  return new SeracError("unsupported", `the Delta table at "${folder}" ${what}, which this release cannot read`);
}

export function checkProtocol(folder: string, { minReaderVersion, readerFeatures }: Protocol): void {
  if (minReaderVersion > MAX_READER_VERSION) throw unsupported(folder, `has reader version ${minReaderVersion}`);
  const unknown = readerFeatures?.filter((feature) => !READER_FEATURES.has(feature)) ?? [];
  if (unknown.length === 0) return;
  throw unsupported(folder, `has the reader feature${unknown.length > 1 ? "s" : ""} ${unknown.map(quote).join(", ")}`);
}

/** The property counts only under a protocol that knows it. */
export function columnMappingOf(folder: string, protocol: Protocol, { configuration }: DeltaMetadata): ColumnMapping {
  if (protocol.minReaderVersion !== 2 && !protocol.readerFeatures?.includes("columnMapping")) return "none";
  const mode = configuration.get("delta.columnMapping.mode")?.toLowerCase() ?? "none";
  if (mode === "none" || mode === "name" || mode === "id") return mode;
  throw unsupported(folder, `maps its columns by ${quote(mode)}`);
}
