import { describe, expect, it } from "vitest";
import { parseJson, stringifyJson } from "../../../src/base/json.js";
import type { IcebergType, NestedField } from "../../../src/tables/schema.js";
import {
  currentSchema,
  decodeTableMetadata,
  defaultSpec,
  encodeTableMetadata,
  type TableMetadata,
} from "../../../src/tables/table-metadata.js";
import { applyUpdates } from "../../../src/tables/updates/apply-updates.js";
import { metadataFromUpdates, newTableMetadata, type TableDefinition } from "../../../src/tables/updates/new-table.js";
import { checkRequirements, requirementShape } from "../../../src/tables/updates/requirements.js";
import { updateShape } from "../../../src/tables/updates/updates.js";

const UUID = "0194f0c2-7a00-7000-8000-000000000001";
const ORIGIN = { uuid: UUID, location: "s3://lake/t", nowMs: 1000 };
const BIG = 2n ** 62n + 1n;

const field = (id: number, name: string, type: IcebergType, more: Partial<NestedField> = {}): NestedField => ({
  id,
  name,
  type,
  required: false,
  ...more,
});
const schemaOf = (...fields: NestedField[]) => ({ type: "struct", "schema-id": 0, fields }) as const;
const [ID, PRICE, DAY] = [
  field(1, "id", "int", { required: true }),
  field(2, "price", "decimal(9, 2)"),
  field(3, "day", "date"),
];
const POINT = field(4, "point", { type: "struct", fields: [field(5, "x", "float")] });

function table(version = 2, more: Partial<TableDefinition> = {}) {
  return newTableMetadata(
    { schema: schemaOf(ID, PRICE, DAY, POINT), properties: { "format-version": String(version) }, ...more },
    ORIGIN,
  );
}

/** By way of JSON, as a request and as a stored file. */
function apply(base: TableMetadata, ...updates: object[]) {
  const parsed = updates.map((update) => updateShape.parse(parseJson(stringifyJson(update))));
  const next = applyUpdates(base, parsed, { nowMs: 5000, metadataLocation: `v${base.snapshots.length}.json` });
  return decodeTableMetadata("next.json", encodeTableMetadata(next));
}

const evolve = (...fields: NestedField[]) => [
  { action: "add-schema", schema: schemaOf(...fields) },
  { action: "set-current-schema", "schema-id": -1 },
];
const partition = (...fields: object[]) => [
  { action: "add-spec", spec: { fields } },
  { action: "set-default-spec", "spec-id": -1 },
];
const ref = (name: string, id: bigint, more = {}) => ({
  action: "set-snapshot-ref",
  "ref-name": name,
  type: "branch",
  "snapshot-id": id,
  ...more,
});
const snapshot = (n: number, more = {}) => ({
  action: "add-snapshot",
  snapshot: {
    "snapshot-id": BIG + BigInt(n),
    "parent-snapshot-id": n > 1 ? BIG + BigInt(n - 1) : null,
    "sequence-number": n,
    "timestamp-ms": 1000 + n,
    "manifest-list": `list-${n}.avro`,
    summary: { operation: "append" },
    "schema-id": 0,
    ...more,
  },
});
const append = (n: number, more = {}) => [snapshot(n, more), ref("main", BIG + BigInt(n))];
const withSnapshots = (count: number, base = table()) =>
  Array.from({ length: count }, (_, i) => i + 1).reduce((last, n) => apply(last, ...append(n)), base);
const logOf = (metadata: TableMetadata) => metadata["snapshot-log"].map((entry) => Number(entry["snapshot-id"] - BIG));
const invalid = (message: RegExp) =>
  expect.objectContaining({ code: "invalid", message: expect.stringMatching(message) });
const conflict = expect.objectContaining({ code: "conflict" });

describe("a new table", () => {
  it("gets fresh ids, columns first, and its spec, order and key follow them", () => {
    const tags = field(70, "tags", {
      type: "map",
      "key-id": 9,
      key: "string",
      "value-id": 8,
      value: "long",
      "value-required": false,
    });
    const metadata = newTableMetadata(
      {
        schema: { ...schemaOf(tags, { ...ID, id: 0 }), "schema-id": 7, "identifier-field-ids": [0] },
        partitionFields: [{ "source-id": 0, "field-id": 5, name: "shard", transform: "bucket[4]" }],
        sortOrder: {
          "order-id": 9,
          fields: [{ "source-id": 0, transform: "identity", direction: "asc", "null-order": "nulls-last" }],
        },
        properties: { uuid: "x", owner: "ann" },
      },
      ORIGIN,
    );
    expect(metadata).toMatchObject({
      "format-version": 2,
      "table-uuid": UUID,
      "last-column-id": 4,
      schemas: [
        {
          "schema-id": 0,
          "identifier-field-ids": [2],
          fields: [{ id: 1, type: { "key-id": 3, "value-id": 4 } }, { id: 2 }],
        },
      ],
      "partition-specs": [{ "spec-id": 0, fields: [{ "source-id": 2, "field-id": 1000 }] }],
      "last-partition-id": 1000,
      "sort-orders": [{ "order-id": 1, fields: [{ "source-id": 2 }] }],
    });
    expect(metadata.properties).toEqual({ owner: "ann" });
  });

  it("keeps the ids of a commit that creates it, and needs only a schema", () => {
    const updates = evolve(field(7, "a", "int")).map((update) => updateShape.parse(update));
    expect(metadataFromUpdates(updates, ORIGIN)).toMatchObject({
      "last-column-id": 7,
      "default-spec-id": 0,
      "default-sort-order-id": 0,
    });
    expect(() => metadataFromUpdates([], ORIGIN)).toThrow(invalid(/needs add-schema/));
  });

  it.each<[Partial<TableDefinition>, RegExp]>([
    [{ properties: { "format-version": "4" } }, /"4" is no format version/],
    [{ schema: schemaOf(ID, { ...DAY, name: "id" }) }, /"id" is used twice/],
    [{ schema: schemaOf(field(1, "a", "decimal(50, 2)")) }, /which Iceberg lacks/],
    [{ schema: schemaOf(field(1, "a", "variant")) }, /needs format version 3/],
    [{ schema: schemaOf(field(1, "a", "int", { "initial-default": 1 })) }, /needs format version 3/],
    [{ schema: { ...schemaOf(DAY), "identifier-field-ids": [3] } }, /must be a required column/],
    [{ partitionFields: [{ "source-id": 9, name: "p", transform: "identity" }] }, /field id 9/],
    [{ partitionFields: [{ "source-id": 3, name: "p", transform: "hour" }] }, /cannot be partitioned by hour/],
    [{ partitionFields: [{ "source-id": 3, name: "id", transform: "day" }] }, /not its source/],
  ])("is refused with %j", (definition, message) => {
    expect(() => table(2, definition)).toThrow(invalid(message));
  });
});

describe("a requirement", () => {
  const metadata = withSnapshots(1);
  const check = (requirement: object) => () => checkRequirements(metadata, [requirementShape.parse(requirement)]);

  it.each<[string, string, unknown, unknown]>([
    ["assert-table-uuid", "uuid", UUID.toUpperCase(), "other"],
    ["assert-ref-snapshot-id", "snapshot-id", BIG + 1n, BIG + 2n],
    ["assert-ref-snapshot-id", "snapshot-id", BIG + 1n, null],
    ["assert-last-assigned-field-id", "last-assigned-field-id", 5, 4],
    ["assert-current-schema-id", "current-schema-id", 0, 1],
    ["assert-last-assigned-partition-id", "last-assigned-partition-id", 999, 1000],
    ["assert-default-spec-id", "default-spec-id", 0, 1],
    ["assert-default-sort-order-id", "default-sort-order-id", 0, 1],
  ])("%s holds only for the table's %s", (type, name, right, wrong) => {
    expect(check({ type, ref: "main", [name]: right })).not.toThrow();
    expect(check({ type, ref: "main", [name]: wrong })).toThrow(conflict);
  });

  it("can ask that a ref or the table be absent", () => {
    expect(check({ type: "assert-ref-snapshot-id", ref: "constructor", "snapshot-id": null })).not.toThrow();
    expect(check({ type: "assert-ref-snapshot-id", ref: "dev", "snapshot-id": 1 })).toThrow(conflict);
    expect(check({ type: "assert-create" })).toThrow(conflict);
  });
});

describe("a schema", () => {
  const base = withSnapshots(
    1,
    table(2, { partitionFields: [{ "source-id": 3, name: "day", transform: "identity" }] }),
  );

  it("may widen, rename, drop and add, and one that the table has had keeps its id", () => {
    const added = field(6, "new", { type: "struct", fields: [field(7, "must", "int", { required: true })] });
    const next = apply(base, ...evolve(field(1, "key", "long"), field(2, "price", "decimal(12,2)"), DAY, added));
    expect(next).toMatchObject({ "current-schema-id": 1, "last-column-id": 7 });
    const restored = apply(apply(base, ...evolve(ID, DAY)), ...evolve(ID, PRICE, DAY, POINT));
    expect([restored["current-schema-id"], restored.schemas.length]).toEqual([0, 2]);
  });

  it.each<[NestedField[], RegExp]>([
    [[{ ...ID, type: "string" }, DAY], /from int to string/],
    [[ID, field(2, "price", "decimal(12, 3)"), DAY], /cannot change from decimal/],
    [[ID, field(3, "day", "timestamp")], /from date to timestamp/],
    [[ID, DAY, field(4, "point", "string")], /from struct/],
    [[ID, DAY, field(5, "x", "float")], /cannot move/],
    [[ID, { ...DAY, required: true }], /cannot be required/],
    [[ID, DAY, field(6, "new", "int", { required: true })], /cannot be required/],
    [[ID], /partitioned by field id 3/],
  ])("cannot become %j", (fields, message) => {
    expect(() => apply(base, ...evolve(...fields))).toThrow(invalid(message));
  });

  it("may gain a required column while the table has no rows", () => {
    const fields = [ID, { ...DAY, required: true }, field(6, "new", "int", { required: true })];
    expect(currentSchema(apply(table(), ...evolve(...fields))).fields).toEqual(fields);
  });

  it("cannot give a dropped column's id to another, even in two steps", () => {
    const [add] = evolve(ID, DAY, field(2, "cost", "decimal(9, 2)"));
    expect(() => apply(apply(base, ...evolve(ID, DAY)), add)).toThrow(invalid(/used before; new columns begin at 6/));
  });

  it("in version 3 may add a required column with a default, which then stays", () => {
    const withDefault = (value: number) =>
      evolve(ID, field(3, "day", "timestamp"), field(6, "n", "int", { required: true, "initial-default": value }));
    const next = apply(table(3), ...withDefault(1));
    expect(currentSchema(next).fields).toHaveLength(3);
    expect(() => apply(next, ...withDefault(2))).toThrow(invalid(/initial default/));
  });

  it("may be anything in a replacement that keeps no rows", () => {
    const replace = [{ action: "remove-snapshot-ref", "ref-name": "main" }, ...evolve({ ...ID, type: "string" }, DAY)];
    expect(logOf(apply(base, ...replace, ...append(2, { "parent-snapshot-id": null })))).toEqual([1, 2]);
    expect(() => apply(base, ...replace, ...append(2))).toThrow(invalid(/from int to string/));
  });

  it("is removed only when neither the table nor a snapshot has it", () => {
    const next = apply(base, ...evolve(ID, DAY));
    const remove = (id: number) => ({ action: "remove-schemas", "schema-ids": [id] });
    expect(() => apply(next, remove(1))).toThrow(invalid(/current one/));
    expect(() => apply(next, remove(0))).toThrow(invalid(/would lack/));
    const expiry = [
      { action: "remove-snapshot-ref", "ref-name": "main" },
      { action: "remove-snapshots", "snapshot-ids": [BIG + 1n] },
    ];
    expect(apply(next, ...expiry, remove(0)).schemas).toHaveLength(1);
  });
});

describe("specs and sort orders", () => {
  const [byDay, byId] = [
    { "source-id": 3, name: "month", transform: "month" },
    { "source-id": 1, name: "shard", transform: "bucket[2]" },
  ];
  const base = apply(table(), ...partition(byDay));

  it("get the next ids, and those of their like if there is one", () => {
    const next = apply(base, ...partition(byId, byDay));
    expect(defaultSpec(next)).toMatchObject({ "spec-id": 2, fields: [{ "field-id": 1001 }, { "field-id": 1000 }] });
    const back = apply(next, ...partition(byDay), { action: "remove-partition-specs", "spec-ids": [0, 2] });
    expect(back).toMatchObject({
      "default-spec-id": 1,
      "last-partition-id": 1001,
      "partition-specs": [{ "spec-id": 1 }],
    });
    const order = {
      "order-id": 8,
      fields: [{ "source-id": 5, transform: "identity", direction: "desc", "null-order": "nulls-first" }],
    };
    const sort = [
      { action: "add-sort-order", "sort-order": order },
      { action: "set-default-sort-order", "sort-order-id": -1 },
    ];
    const sorted = apply(apply(base, ...sort), ...sort);
    expect([sorted["default-sort-order-id"], sorted["sort-orders"].length]).toEqual([1, 2]);
    expect(() => apply(sorted, ...evolve(ID, DAY))).toThrow(invalid(/sorted by field id 5/));
  });

  it.each<[object[], RegExp]>([
    [partition({ ...byId, "field-id": 1000 }), /belongs to "month"/],
    [partition({ ...byId, transform: "zorder" }), /no transform/],
    [partition(byId, { ...byDay, name: "shard" }), /repeats/],
    [[{ action: "set-default-spec", "spec-id": -1 }], /adds none/],
    [[{ action: "set-default-sort-order", "sort-order-id": 4 }], /no sort order 4/],
    [[{ action: "remove-partition-specs", "spec-ids": [1] }], /default one/],
  ])("refuse %j", (updates, message) => {
    expect(() => apply(base, ...updates)).toThrow(invalid(message));
  });

  it("in version 1 number their fields by position", () => {
    expect(() => apply(table(1), ...partition({ ...byId, "field-id": 1001 }))).toThrow(invalid(/makes that 1000/));
  });
});

describe("snapshots", () => {
  it("are logged only if they were current at the end of a commit", () => {
    const next = apply(withSnapshots(1), ...append(2), ...append(3));
    expect([logOf(next), next["last-sequence-number"], next["current-snapshot-id"]]).toEqual([[1, 3], 3, BIG + 3n]);
    expect(apply(next, ref("main", BIG + 1n))["snapshot-log"].at(-1)).toEqual({
      "snapshot-id": BIG + 1n,
      "timestamp-ms": 5000,
    });
  });

  it("keep the log in order whatever a client's clock says", () => {
    const next = apply(apply(table(), ...append(1, { "timestamp-ms": 9e12 })), ...append(2, { "timestamp-ms": 0 }));
    expect([next["last-updated-ms"], ...next["snapshot-log"].map((entry) => entry["timestamp-ms"])]).toEqual([
      5000, 5000, 5000,
    ]);
  });

  it("are stale behind the table's sequence number or row ids", () => {
    expect(() => apply(withSnapshots(2), snapshot(3, { "sequence-number": 2 }))).toThrow(conflict);
    const rows = (first: number) => ({ "first-row-id": first, "added-rows": 10 });
    const third = apply(
      withSnapshots(1),
      { action: "upgrade-format-version", "format-version": 3 },
      ...append(2, rows(0)),
    );
    expect(third["next-row-id"]).toBe(10);
    expect(() => apply(third, snapshot(3, rows(9)))).toThrow(conflict);
    expect(() => apply(third, snapshot(3))).toThrow(invalid(/first-row-id/));
  });

  it.each<[object, RegExp]>([
    [snapshot(1), /already has/],
    [snapshot(2, { "schema-id": 3 }), /schema 3/],
    [snapshot(2, { summary: {} }), /operation/],
    [ref("dev", 5n), /no snapshot 5/],
    [ref("main", BIG + 1n, { type: "tag" }), /cannot be a tag/],
    [ref("v1", BIG + 1n, { type: "tag", "min-snapshots-to-keep": 2 }), /a branch can/],
  ])("refuse bad update %#", (update, message) => {
    expect(() => apply(withSnapshots(1), update)).toThrow(invalid(message));
  });

  it("take their statistics and the log before them along when removed, but never a ref", () => {
    const file = (n: bigint) => ({ "snapshot-id": BIG + n, "statistics-path": "s", "file-size-in-bytes": 1 });
    const describe = (n: bigint) => [
      { action: "set-statistics", statistics: { ...file(n), "file-footer-size-in-bytes": 1, "blob-metadata": [] } },
      { action: "set-partition-statistics", "partition-statistics": file(n) },
    ];
    const base = apply(
      withSnapshots(3),
      ref("v2", BIG + 2n, { type: "tag" }),
      ...describe(2n),
      ...describe(3n),
      ...describe(3n),
    );
    const expiry = [77, BIG + 2n].map((id) => ({ action: "remove-snapshots", "snapshot-ids": [id] }));
    expect(() => apply(base, ...expiry)).toThrow(/stale.*tag "v2" is at snapshot/);
    const next = apply(base, ...expiry, { action: "remove-snapshot-ref", "ref-name": "v2" });
    expect([logOf(next), Object.keys(next.refs), next.snapshots.length]).toEqual([[3], ["main"], 2]);
    expect(next).toMatchObject({ statistics: [file(3n)], "partition-statistics": [file(3n)] });
    const removals = ["remove-statistics", "remove-partition-statistics"].map((action) => ({
      action,
      "snapshot-id": BIG + 3n,
    }));
    expect(apply(next, ...removals)).toMatchObject({ statistics: [], "partition-statistics": [] });
  });
});

describe("the rest of the metadata", () => {
  const set = (updates: object) => ({ action: "set-properties", updates });

  it("keeps as many earlier versions as the table asks", () => {
    const next = withSnapshots(3, apply(table(), set({ "write.metadata.previous-versions-max": "2" })));
    expect(next["metadata-log"].map((entry) => entry["metadata-file"])).toEqual(["v1.json", "v2.json"]);
  });

  it("takes any name for a property but the reserved ones", () => {
    const next = apply(table(1), set(JSON.parse('{"__proto__": "x", "a": "b", "format-version": "2"}')), {
      action: "remove-properties",
      removals: ["a"],
    });
    expect([Object.entries(next.properties), next["format-version"]]).toEqual([[["__proto__", "x"]], 2]);
    expect(() => apply(next, set({ "current-snapshot-id": "1" }))).toThrow(invalid(/reserved/));
  });

  it("never goes back in version, nor changes its UUID", () => {
    expect(() => apply(table(3), { action: "upgrade-format-version", "format-version": 2 })).toThrow(
      invalid(/cannot go back/),
    );
    expect(() => apply(table(), { action: "assign-uuid", uuid: UUID.replace(/1$/, "2") })).toThrow(
      invalid(/cannot change/),
    );
  });

  it("holds encryption keys and a location", () => {
    const add = (id: string) => ({
      action: "add-encryption-key",
      "encryption-key": { "key-id": id, "encrypted-key-metadata": "AA==" },
    });
    const next = apply(
      table(3),
      add("a"),
      add("b"),
      add("b"),
      { action: "remove-encryption-key", "key-id": "a" },
      { action: "set-location", location: "s3://lake/u/" },
    );
    expect(next).toMatchObject({ "encryption-keys": [{ "key-id": "b" }], location: "s3://lake/u" });
  });

  it("is the same object after updates that change nothing", () => {
    const base = withSnapshots(1);
    const updates = [
      { action: "assign-uuid", uuid: UUID },
      ref("main", BIG + 1n),
      set({}),
      ...evolve(ID, PRICE, DAY, POINT),
    ];
    expect(
      applyUpdates(
        base,
        updates.map((update) => updateShape.parse(update)),
        { nowMs: 9000 },
      ),
    ).toBe(base);
  });
});
