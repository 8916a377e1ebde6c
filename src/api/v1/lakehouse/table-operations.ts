import { z } from "zod";
import { isJsonObject, type Json } from "../../../base/json.js";
import type * as Api from "../../../engine/lakehouse/tables/requests.js";
import type { Properties } from "../../../tables/catalog/records.js";
import type { ColumnChange } from "../../../tables/write/evolve-schema.js";
import { jsonObject, list, number, satisfying, strict } from "../schemas.js";
import { type Operation, TABLE_PATH } from "./operation.js";

const text = z.string();
const texts = list(text);
/** Each is checked against the table's schema. */
const rows = satisfying<Json[]>("an array of objects", Array.isArray);
/** Passed on untouched: a copy made by zod would lose a property named `__proto__`. */
const properties = satisfying<Properties>("an object of strings", isJsonObject).superRefine((input, context) => {
  const name = Object.keys(input).find((each) => typeof input[each] !== "string");
  if (name !== undefined) context.addIssue({ code: "custom", path: [name], message: "must be a string" });
});
/** A client that keeps all 64 bits may send an id as a number. */
const snapshotId = z.preprocess(
  (input) => (typeof input === "bigint" || Number.isSafeInteger(input) ? String(input) : input),
  text,
);
/** As on an index, a number from 1973 to 9999 is a time in epoch milliseconds. */
const isEpochMs = (input: unknown): input is number =>
  typeof input === "number" && input >= 1e11 && input < Date.UTC(10_000, 0);
const asOf = z.preprocess((input) => (isEpochMs(input) ? new Date(input).toISOString() : input), snapshotId);
const selector = { ref: text.optional(), snapshot: snapshotId.optional(), asOf: asOf.optional() };

const columnObject = strict({ name: text, type: text, required: z.boolean().optional(), doc: text.optional() });
const column = z.union([text, columnObject], {
  error: 'must be a string such as "id long", or an object with "name", "type", and perhaps "required" and "doc"',
});
const columnChange: z.ZodType<ColumnChange> = z.discriminatedUnion(
  "action",
  [
    strict({ action: z.literal("add"), column: text, type: text, doc: text.optional() }),
    strict({ action: z.enum(["drop", "makeOptional"]), column: text }),
    strict({ action: z.literal("rename"), column: text, to: text }),
    strict({ action: z.literal("widen"), column: text, type: text }),
  ],
  { error: 'needs the action "add", "drop", "rename", "widen" or "makeOptional"' },
);

export const createTable: Operation<Api.CreateTableRequest, Api.TableDescription> = {
  method: "POST",
  path: "/tables",
  status: 201,
  body: {
    bucket: text,
    table: text,
    columns: z.preprocess((input) => (typeof input === "string" ? [input] : input), list(column)),
    partitionBy: texts.optional(),
    identifiers: texts.optional(),
    properties: properties.optional(),
    location: text.optional(),
  },
  hallmark: "columns",
  mayCreateStore: true,
  run: ({ tables }, request) => tables.create(request),
};

export const listTables: Operation<Record<never, never>, Api.ListTablesReply> = {
  method: "GET",
  path: "/tables",
  body: {},
  hallmark: "tables",
  run: ({ tables }) => tables.list({}),
};

export const listBucketTables: Operation<{ readonly bucket: string }, Api.ListTablesReply> = {
  ...listTables,
  path: "/tables/:bucket",
  run: ({ tables }, request) => tables.list(request),
};

export const describeTable: Operation<Api.TableRequest, Api.TableDescription> = {
  method: "GET",
  path: TABLE_PATH,
  body: {},
  hallmark: "columns",
  run: ({ tables }, request) => tables.describe(request),
};

export const dropTable: Operation<Api.TableRequest, { readonly keepsFiles: boolean }> = {
  method: "DELETE",
  path: TABLE_PATH,
  body: {},
  hallmark: "keepsFiles",
  run: ({ tables }, request) => tables.drop(request),
};

export const renameTable: Operation<Api.TableRequest & { readonly to: string }, Api.TableRequest> = {
  method: "POST",
  path: `${TABLE_PATH}/rename`,
  body: { to: text },
  hallmark: "table",
  run: ({ tables }, request) => tables.rename(request),
};

export const alterTable: Operation<Api.AlterTableRequest, Api.TableDescription> = {
  method: "POST",
  path: `${TABLE_PATH}/alter`,
  body: {
    columns: list(columnChange).optional(),
    partitionBy: texts.optional(),
    set: properties.optional(),
    unset: texts.optional(),
  },
  hallmark: "columns",
  run: ({ tables }, request) => tables.alter(request),
};

export const appendRows: Operation<Api.AppendRequest, Api.AppendReply> = {
  method: "POST",
  path: `${TABLE_PATH}/append`,
  body: { rows: rows.optional(), parts: texts.optional(), branch: text.optional() },
  hallmark: "appended",
  run: ({ tables }, request) => tables.append(request),
};

export const stagePart: Operation<Api.StagePartRequest, { readonly part: string }> = {
  method: "POST",
  path: `${TABLE_PATH}/parts`,
  status: 201,
  body: { rows },
  hallmark: "part",
  run: ({ tables }, request) => tables.stagePart(request),
};

export const deleteRows: Operation<Api.DeleteRowsRequest, Api.DeleteRowsReply> = {
  method: "POST",
  path: `${TABLE_PATH}/delete`,
  body: { where: text, params: jsonObject.optional(), branch: text.optional() },
  hallmark: "deleted",
  run: ({ tables }, request) => tables.deleteRows(request),
};

export const scanTable: Operation<Api.ScanTableRequest, Api.ScanTableReply> = {
  method: "POST",
  path: `${TABLE_PATH}/scan`,
  body: {
    ...selector,
    where: text.optional(),
    params: jsonObject.optional(),
    select: texts.optional(),
    limit: number.optional(),
    cursor: text.optional(),
    explain: z.boolean().optional(),
  },
  hallmark: "rows",
  run: ({ tables }, request) => tables.scan(request),
};

export const tableHistory: Operation<Api.TableRequest, Api.HistoryReply> = {
  method: "GET",
  path: `${TABLE_PATH}/snapshots`,
  body: {},
  hallmark: "snapshots",
  run: ({ tables }, request) => tables.history(request),
};

export const setTag: Operation<Api.SetRefRequest, Api.RefReply> = {
  method: "PUT",
  path: `${TABLE_PATH}/tags/:name`,
  body: { ...selector, replace: z.boolean().optional() },
  hallmark: "snapshot",
  run: ({ tables }, request) => tables.setRef("tag", request),
};

export const removeTag: Operation<Api.RefRequest, void> = {
  method: "DELETE",
  path: setTag.path,
  status: 204,
  body: {},
  run: ({ tables }, request) => tables.removeRef("tag", request),
};

export const setBranch: typeof setTag = {
  ...setTag,
  path: `${TABLE_PATH}/branches/:name`,
  run: ({ tables }, request) => tables.setRef("branch", request),
};

export const removeBranch: typeof removeTag = {
  ...removeTag,
  path: setBranch.path,
  run: ({ tables }, request) => tables.removeRef("branch", request),
};

export const rollBackTable: Operation<Api.RollBackRequest, Api.RefReply> = {
  method: "POST",
  path: `${TABLE_PATH}/rollback`,
  body: { ...selector, branch: text.optional() },
  hallmark: "snapshot",
  run: ({ tables }, request) => tables.rollBack(request),
};
