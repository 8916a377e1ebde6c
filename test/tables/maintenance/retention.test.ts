import { describe, expect, it } from "vitest";
import type { JsonObject } from "../../../src/base/json.js";
import { type ConfigSources, effectiveConfig, HOUR_MS, mergeConfigs } from "../../../src/tables/maintenance/config.js";
import { planExpiry } from "../../../src/tables/maintenance/retention.js";
import { parseTableMetadata } from "../../../src/tables/table-metadata.js";

/** Snapshot n is made at hour n. Main is 1 to 6; 7 and 8 grew from 2. */
function plan(nowHours: number, refs: JsonObject = {}, sources: ConfigSources = {}) {
  const metadata = parseTableMetadata("test", {
    ...{ "format-version": 2, "table-uuid": "u", location: "s3://b/t", "last-sequence-number": 8 },
    ...{ "last-updated-ms": 0, "last-column-id": 0, "last-partition-id": 999, properties: { ...sources.properties } },
    ...{ schemas: [{ type: "struct", "schema-id": 0, fields: [] }], "current-schema-id": 0 },
    ...{ "partition-specs": [{ "spec-id": 0, fields: [] }], "default-spec-id": 0 },
    ...{ "sort-orders": [], "default-sort-order-id": 0, "current-snapshot-id": 6, refs },
    snapshots: [1, 2, 3, 4, 5, 6, 7, 8].map((id) => ({
      ...{ "snapshot-id": id, "parent-snapshot-id": id === 7 ? 2 : id === 1 ? null : id - 1 },
      ...{ "timestamp-ms": id * HOUR_MS, "manifest-list": `list-${id}` },
    })),
  });
  const { snapshots, ...rest } = planExpiry(metadata, effectiveConfig(sources).snapshotExpiry, nowHours * HOUR_MS);
  return { expired: snapshots.map((snapshot) => Number(snapshot["snapshot-id"])), ...rest };
}

describe("retention", () => {
  it("keeps snapshots for five days, whether or not a branch leads to them, and says when the next is due", () => {
    expect(plan(100)).toMatchObject({ expired: [], nextAtMs: 121 * HOUR_MS });
    expect(plan(123.5)).toMatchObject({ expired: [1, 2, 3], nextAtMs: 124 * HOUR_MS });
    expect(plan(1000)).toMatchObject({ expired: [1, 2, 3, 4, 5, 7, 8], nextAtMs: Infinity });
  });

  it("spares a tag's snapshot, and a branch's by the branch's own rules", () => {
    const tag = { type: "tag", "snapshot-id": 4, "max-ref-age-ms": 2n ** 63n - 1n };
    const branch = { type: "branch", "snapshot-id": 8 };
    expect(plan(1000, { tag, branch }).expired).toEqual([1, 2, 3, 5, 7]);
    expect(plan(1000, { branch: { ...branch, "min-snapshots-to-keep": 3 } }).expired).toEqual([1, 3, 4, 5]);
    expect(plan(1000, { branch: { ...branch, "max-snapshot-age-ms": 995 * HOUR_MS } }).expired).toEqual([
      1, 2, 3, 4, 5,
    ]);
  });

  it("removes a ref that has outlived its own age or the table's, but never main", () => {
    const refs = {
      old: { type: "tag", "snapshot-id": 3 },
      lasting: { type: "tag", "snapshot-id": 4, "max-ref-age-ms": 2000 * HOUR_MS },
    };
    const properties = { "history.expire.max-ref-age-ms": String(HOUR_MS) };
    expect(plan(1000, refs, { properties })).toMatchObject({ refs: ["old"], expired: [1, 2, 3, 5, 7, 8] });
  });

  it("bounds the number of snapshots, though not below the least to keep", () => {
    const expiredUnder = (snapshotExpiry: object) => plan(9, {}, { table: { snapshotExpiry } }).expired;
    expect(expiredUnder({ maxSnapshotsToKeep: 2 })).toEqual([1, 2, 3, 4]);
    expect(expiredUnder({ maxSnapshotsToKeep: 1, minSnapshotsToKeep: 4 })).toEqual([1, 2, 7]);
  });
});

describe("the effective configuration", () => {
  it("takes the table's setting, then its property, then its bucket's", () => {
    const table = { snapshotExpiry: { minSnapshotsToKeep: 3 } };
    const properties = { "history.expire.min-snapshots-to-keep": "5", "write.target-file-size-bytes": "junk" };
    const bucket = { snapshotExpiry: { minSnapshotsToKeep: 7 }, compaction: { targetFileSizeMB: 64 } };
    const least = (sources: ConfigSources) => effectiveConfig(sources).snapshotExpiry.minSnapshotsToKeep;
    expect([{ table, properties, bucket }, { properties, bucket }, { bucket }, {}].map(least)).toEqual([3, 5, 7, 1]);
    expect(effectiveConfig({ properties, bucket }).compaction.targetFileSizeMB).toBe(64);
  });

  it("sets no limit on the number of snapshots beside an age that a user chose", () => {
    const properties = { "history.expire.max-snapshot-age-ms": String(9 * HOUR_MS) };
    expect(effectiveConfig().snapshotExpiry.maxSnapshotsToKeep).toBe(1000);
    expect(effectiveConfig({ properties }).snapshotExpiry).toMatchObject({
      maxSnapshotAgeHours: 9,
      maxSnapshotsToKeep: 2 ** 31 - 1,
    });
  });

  it("is off for a registered table until the table itself says otherwise", () => {
    const on = { compaction: { enabled: true } };
    expect(effectiveConfig({ isRegistered: true, bucket: on }).compaction.enabled).toBe(false);
    expect(effectiveConfig({ isRegistered: true, table: on }).compaction.enabled).toBe(true);
  });

  it("changes only the settings that are given", () => {
    const base = { compaction: { enabled: false, targetFileSizeMB: 9 } };
    expect(mergeConfigs(base, { compaction: { enabled: undefined, targetFileSizeMB: 5 }, orphanCleanup: {} })).toEqual({
      compaction: { enabled: false, targetFileSizeMB: 5 },
    });
  });
});
