import type { PrimitiveType } from "../schema.js";

type Bound = Uint8Array | null | undefined;

/**
 * Iceberg's Java library compares UUIDs as signed numbers. To it, a range that passes 80000000-... is empty, and it
 * would skip rows that match. Such a range is best not recorded; one of random UUIDs prunes nothing anyway.
 */
export function isMisreadRange(type: PrimitiveType, lower: Bound, upper: Bound): boolean {
  return type === "uuid" && !!lower && !!upper && lower[0]! >> 7 !== upper[0]! >> 7;
}
