import { z } from "zod";
import {
  component,
  count,
  flag,
  metadata,
  nextCursor,
  properties,
  tables,
  text,
  texts,
  time,
  warnings,
} from "./values.js";

const tableName = { bucket: text, table: text };

const snapshotFacts = {
  id: text.describe("A 64-bit integer, as text."),
  parentId: text.optional(),
  timestamp: time,
  operation: text.optional(),
  summary: properties,
  tags: texts,
  branches: texts,
};
const snapshot = component("TableSnapshot", snapshotFacts);

const description = component("TableDescription", {
  ...tableName,
  formatVersion: count,
  location: text,
  metadataLocation: text,
  columns: z.array(z.object({ id: count, name: text, type: text, required: flag, doc: text.optional() })),
  identifiers: texts,
  partitionBy: texts,
  properties,
  refs: z.array(z.object({ name: text, type: z.enum(["branch", "tag"]), snapshot: text })),
  snapshot: snapshot.optional().describe("The current one, if there is any."),
});

const list = component("TableList", { tables: z.array(z.object({ ...tableName, location: text, modified: time })) });
const written = {
  snapshot: text.optional().describe("The one that the write made, if it changed anything."),
  warnings,
};
const ref = component("RefReply", { snapshot, previous: text.optional().describe("Where it was, if it moved.") });

const scanPlan = component("ScanPlan", {
  manifests: z.object({ total: count, read: count }),
  files: z.object({ total: count, planned: count, read: count }),
  rows: z.object({ read: count, matched: count }),
});

export const TABLE_REPLIES = {
  listTables: list,
  listBucketTables: list,
  createTable: description,
  describeTable: description,
  dropTable: component("DropTableReply", { keepsFiles: flag.describe("True of a registered table.") }),
  renameTable: component("TableName", tableName),
  alterTable: description,
  appendRows: component("AppendReply", { appended: count, files: count, ...written }),
  stagePart: component("StagePartReply", { part: text.describe("For the `parts` of an append.") }),
  deleteRows: component("DeleteRowsReply", {
    deleted: count,
    droppedFiles: count,
    deleteFiles: count,
    tables,
    ...written,
  }),
  scanTable: component("ScanReply", {
    columns: texts,
    rows: z.array(metadata),
    snapshot: text.optional(),
    tables,
    nextCursor,
    plan: scanPlan.optional(),
  }),
  tableHistory: component("TableHistory", {
    snapshots: z.array(z.object({ ...snapshotFacts, isAncestor: flag })).describe("Oldest first."),
  }),
  setTableTag: ref,
  setTableBranch: ref,
  rollBackTable: ref,
};
