// The requests about tables and their maintenance.
import { z } from "zod";
import { isJsonObject, type Json } from "../../../base/json.js";
import type { Properties } from "../../../tables/catalog/records.js";
import { MAINTENANCE_JOBS, maintenanceConfigShape } from "../../../tables/maintenance/config.js";
import { jsonObject, list, named, satisfying, shownAs, strict } from "../schemas.js";
import { selector } from "./reads.js";
import { amount, flag, type RequestShapes, text, texts, whole } from "./shape.js";

const name = z.string();

/** Each is checked against the table's schema. */
const rows = satisfying<Json[]>("an array of objects", Array.isArray, () => z.array(jsonObject));

/** Passed on untouched: a copy made by zod would lose a property named `__proto__`. */
const properties = satisfying<Properties>("an object of strings", isJsonObject, () =>
  z.record(z.string(), z.string()),
).superRefine((input, context) => {
  const name = Object.keys(input).find((each) => typeof input[each] !== "string");
  if (name !== undefined) context.addIssue({ code: "custom", path: [name], message: "must be a string" });
});

/** A client that keeps all 64 bits may send an id as a number. */
const snapshotId = shownAs(
  z.preprocess((input) => (typeof input === "bigint" || Number.isSafeInteger(input) ? String(input) : input), name),
  () => z.union([z.string(), z.number().multipleOf(1)]),
);

/** As on an index, a number from 1973 to 9999 is a time in epoch milliseconds. */
const isEpochMs = (input: unknown): input is number =>
  typeof input === "number" && input >= 1e11 && input < Date.UTC(10_000, 0);
const asOf = z.preprocess((input) => (isEpochMs(input) ? new Date(input).toISOString() : input), snapshotId);

const snapshot = {
  ref: text.describe("A branch or a tag. Give at most one of `ref`, `snapshot` and `asOf`."),
  snapshot: snapshotId.optional().describe("A snapshot's id."),
  asOf: asOf.optional().describe("An ISO time or epoch milliseconds, a snapshot's id, a branch or a tag."),
};
const branch = text.describe("The main one by default.");
const setRef = { ...snapshot, replace: flag.describe("Moves one that exists.") };

const column = z.union([name, strict({ name, type: name, required: flag, doc: text })], {
  error: 'must be a string such as "id long", or an object with "name", "type", and perhaps "required" and "doc"',
});
const columns = shownAs(
  z.preprocess((input) => (typeof input === "string" ? [input] : input), list(column)),
  () => z.union([z.string(), z.array(column)]),
);
const columnChange = z.discriminatedUnion(
  "action",
  [
    strict({ action: z.literal("add"), column: name, type: name, doc: text }),
    strict({ action: z.enum(["drop", "makeOptional"]), column: name }),
    strict({ action: z.literal("rename"), column: name, to: name }),
    strict({ action: z.literal("widen"), column: name, type: name }),
  ],
  { error: 'needs the action "add", "drop", "rename", "widen" or "makeOptional"' },
);

const configChange = { ...maintenanceConfigShape.shape, reset: flag.describe("First forgets all that was set.") };

export const TABLE_REQUESTS = {
  listTables: {},
  listBucketTables: {},
  createTable: {
    bucket: name.describe("The table bucket."),
    table: name.describe("A namespace and a name, joined by dots."),
    columns: columns.describe("A string holds one or more, as in `id long not null, tags list<string>`."),
    partitionBy: texts,
    identifiers: texts.describe("The columns that identify a row. Nothing enforces that they do."),
    properties: properties.optional(),
    location: text,
  },
  describeTable: {},
  dropTable: {},
  renameTable: { to: name.describe("The new namespace and name, joined by dots.") },
  alterTable: {
    columns: list(named("ColumnChange", columnChange)).optional(),
    partitionBy: texts.describe("All of the next partitioning, by the columns' new names."),
    set: properties.optional().describe("The properties to set."),
    unset: texts.describe("The properties to remove."),
  },
  appendRows: {
    rows: rows.optional(),
    parts: texts.describe("Staged earlier, and committed with `rows`."),
    branch,
    idempotencyKey: text.describe("Sent again within an hour, the request gets its first reply and changes nothing."),
  },
  stagePart: { rows },
  deleteRows: { where: name.describe("An SQL condition."), params: selector.params, branch },
  scanTable: {
    ...snapshot,
    where: selector.where,
    params: selector.params,
    select: texts.describe("The columns to return; all by default."),
    limit: whole,
    cursor: text.describe("The `nextCursor` of the page before."),
    explain: flag,
  },
  tableHistory: {},
  setTableTag: setRef,
  removeTableTag: {},
  setTableBranch: setRef,
  removeTableBranch: {},
  rollBackTable: { ...snapshot, branch },

  tableHealth: {},
  maintainTable: {
    jobs: list(z.enum(MAINTENANCE_JOBS))
      .optional()
      .describe("These run even if they are disabled. By default, those that are enabled."),
    dryRun: flag.describe("Says what would be done, and writes nothing."),
    olderThanHours: amount.describe("For orphan cleanup, in place of the table's setting."),
  },
  getTableMaintenance: {},
  setTableMaintenance: configChange,
  getBucketMaintenance: {},
  setBucketMaintenance: configChange,
} satisfies Partial<RequestShapes>;
