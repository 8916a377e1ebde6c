import { refuse } from "../../../base/errors.js";
import { parseInstant } from "../../../base/instants.js";
import type { SnapshotChoice } from "../../../tables/scan/pin-iceberg.js";
import type { SnapshotSelector } from "./requests.js";

/** `asOf` takes what it does in a query on an index: a time, a snapshot's id or a name. */
export function choiceOf({ ref, snapshot, asOf }: SnapshotSelector): SnapshotChoice {
  if ([ref, snapshot, asOf].filter((given) => given !== undefined).length > 1) {
    refuse('give only one of "ref", "snapshot" and "asOf"');
  }
  if (asOf === undefined) return { ref, snapshotId: snapshot };
  if (/^-?\d+$/.test(asOf)) return { snapshotId: asOf };
  const micros = parseInstant(asOf);
  return micros === undefined ? { ref: asOf } : { asOfMs: Math.floor(Number(micros) / 1000) };
}
