import { type JsonObject, stringifyJson } from "../../../src/base/json.js";
import type { Step } from "./story.js";

const EARLY_COLUMNS = `id bigint not null, n int, name string, price decimal(9, 2), opened date, seen timestamp,
  ratio float, digest binary, tags array<string>, place struct<city: string, zip: int>, counts map<string, int>, doomed string`;
const LATE_COLUMNS = `id bigint, n bigint, title string, price decimal(9, 2), opened date, seen timestamp, ratio double,
  digest binary, tags array<string>, place struct<city: string, zip: int>, counts map<string, int>, note string`;

/** In JSON a map is an object. */
const withMapAsObject = (row: JsonObject) => ({
  ...row,
  counts: row.counts && Object.fromEntries(row.counts as [string, number][]),
});

export function sparkStatements(table: string, step: Step): string[] {
  switch (step.do) {
    case "create":
      return [
        `CREATE TABLE ${table} (${EARLY_COLUMNS}) USING iceberg PARTITIONED BY (bucket(2, id))
         TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')`,
      ];
    case "append": {
      const columns = "note" in step.rows[0] ? LATE_COLUMNS : EARLY_COLUMNS.replace(" not null", "");
      const rows = step.rows.map((row) => ({
        ...withMapAsObject(row),
        digest: row.digest && Buffer.from(String(row.digest), "hex").toString("base64"),
      }));
      return [`INSERT INTO ${table} SELECT inline(from_json('${stringifyJson(rows)}', 'array<struct<${columns}>>'))`];
    }
    case "delete":
      return [`DELETE FROM ${table} WHERE ${step.where}`];
    case "tag":
      return [`ALTER TABLE ${table} CREATE TAG ${step.name}`];
    case "evolve":
      return [
        "RENAME COLUMN name TO title",
        "DROP COLUMN doomed",
        "ADD COLUMN note string",
        "ALTER COLUMN n TYPE bigint",
        "ALTER COLUMN ratio TYPE double",
        "ADD PARTITION FIELD months(opened)",
      ].map((change) => `ALTER TABLE ${table} ${change}`);
  }
}

/** A request to `/v1`. */
export function seracRequest(bucket: string, table: string, step: Step): [method: string, path: string, body: object] {
  const path = `/tables/${bucket}/${table}`;
  switch (step.do) {
    case "create": {
      const columns = EARLY_COLUMNS.replace("bigint", "long")
        .replace("timestamp", "timestamptz")
        .replace("array", "list");
      return ["POST", "/tables", { bucket, table, columns, partitionBy: ["bucket(2, id)"] }];
    }
    case "append":
      return ["POST", `${path}/append`, { rows: step.rows.map(withMapAsObject) }];
    case "delete":
      return ["POST", `${path}/delete`, { where: step.where }];
    case "tag":
      return ["PUT", `${path}/tags/${step.name}`, {}];
    case "evolve": {
      const columns = [
        { action: "rename", column: "name", to: "title" },
        { action: "drop", column: "doomed" },
        { action: "add", column: "note", type: "string" },
        { action: "widen", column: "n", type: "long" },
        { action: "widen", column: "ratio", type: "double" },
      ];
      return ["POST", `${path}/alter`, { columns, partitionBy: ["bucket(2, id)", "month(opened)"] }];
    }
  }
}
