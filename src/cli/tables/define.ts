import { sizeText } from "../../base/size-text.js";
import { quote, refuse } from "../../base/errors.js";
import { definitionOf } from "../../engine/lakehouse/tables/define.js";
import type { ListTablesReply, TableDescription, TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { checkBucketName } from "../../tables/catalog/check-names.js";
import type { Properties } from "../../tables/catalog/records.js";
import type { ColumnChange } from "../../tables/write/evolve-schema.js";
import { formatTable } from "../table.js";
import { countOf } from "../terminal-text.js";
import { lines, nameOf, runAndPrint, screenWidth } from "./print-reply.js";
import type { TableFlags } from "./table-flags.js";

export interface CreateFlags extends TableFlags {
  readonly columns: readonly string[];
  readonly partitionBy?: readonly string[];
  readonly identifier?: readonly string[];
  readonly set?: Properties;
  readonly location?: string;
}

export interface AlterFlags extends TableFlags {
  readonly changes?: readonly ColumnChange[];
  readonly partitionBy?: readonly string[];
  readonly unpartitioned?: boolean;
  readonly set?: Properties;
  readonly unset?: readonly string[];
}

const LABEL_WIDTH = 16;

export function create(table: TableRequest, flags: CreateFlags): Promise<void> {
  const { columns, partitionBy, identifier: identifiers, set: properties, location } = flags;
  const request = { ...table, columns, partitionBy, identifiers, properties, location };
  // Before a store is made for it.
  checkBucketName(table.bucket);
  definitionOf(request);
  return runAndPrint(
    (serac) => serac.createTable(request),
    flags,
    (reply) => lines(`Made ${nameOf(table)}, with ${countOf(reply.columns.length, "column")}, at ${reply.location}.`),
  );
}

export function alter(table: TableRequest, flags: AlterFlags): Promise<void> {
  const { changes: columns, set, unset, unpartitioned } = flags;
  const partitionBy = unpartitioned ? [] : flags.partitionBy;
  return runAndPrint(
    (serac) => serac.alterTable({ ...table, columns, partitionBy, set, unset }),
    flags,
    formatDescription,
  );
}

export function describe(table: TableRequest, flags: TableFlags): Promise<void> {
  return runAndPrint((serac) => serac.describeTable(table), flags, formatDescription);
}

export function list(bucket: string | undefined, flags: TableFlags): Promise<void> {
  if (bucket === undefined) return runAndPrint((serac) => serac.listTables(), flags, formatList);
  return runAndPrint((serac) => serac.listBucketTables({ bucket: bucket.replace(/\/$/, "") }), flags, formatList);
}

export function rename(table: TableRequest, to: string, flags: TableFlags): Promise<void> {
  const [, bucket = table.bucket, name = to] = /^([^"/]*)\/(.*)$/s.exec(to) ?? [];
  if (bucket !== table.bucket) {
    refuse(
      `a table cannot move to the bucket ${quote(bucket)}; a part of a name that holds a slash goes in double quotes`,
    );
  }
  const request = { ...table, to: name };
  return runAndPrint(
    (serac) => serac.renameTable(request),
    flags,
    (reply) => lines(`${nameOf(table)} is now ${nameOf(reply)}.`),
  );
}

export function drop(table: TableRequest, flags: TableFlags): Promise<void> {
  return runAndPrint(
    (serac) => serac.dropTable(table),
    flags,
    ({ keepsFiles }) => {
      const fate = keepsFiles
        ? "stay, since it was registered from elsewhere"
        : "go once readers have had time to finish";
      return lines(`Dropped ${nameOf(table)}. Its files ${fate}.`);
    },
  );
}

function formatList({ tables }: ListTablesReply): string {
  if (tables.length === 0) return lines("There are no tables.");
  const columns = [
    { heading: "table", cells: tables.map(nameOf) },
    { heading: "modified", cells: tables.map(({ modified }) => modified) },
    { heading: "location", cells: tables.map(({ location }) => location), isOptional: true },
  ];
  return formatTable(columns, screenWidth()).text;
}

function formatDescription(table: TableDescription): string {
  const { columns, snapshot, refs } = table;
  const schema = [
    { heading: "column", cells: columns.map(({ name }) => name) },
    { heading: "type", cells: columns.map(({ type, required }) => type + (required ? " not null" : "")) },
    { heading: "doc", cells: columns.map(({ doc = "" }) => doc), comfortableWidth: 40 },
  ].filter(({ cells }) => cells.some((cell) => cell !== ""));
  const refsOf = (type: string): string[] => refs.filter((ref) => ref.type === type).map(({ name }) => name);
  const facts: [string, string | undefined][] = [
    ["partitioned by", table.partitionBy.join(", ")],
    ["identified by", table.identifiers.join(", ")],
    ["snapshot", snapshot ? `${snapshot.id}, made at ${snapshot.timestamp}` : "none yet"],
    ["stored", snapshot && formatTotals(snapshot.summary)],
    ["tags", refsOf("tag").join(", ")],
    ["branches", refsOf("branch").join(", ")],
    ["format version", String(table.formatVersion)],
    ["metadata", table.metadataLocation],
    ...Object.entries(table.properties).map(([name, value]): [string, string] => ["property", `${name}=${value}`]),
  ];
  const listed = facts.flatMap(([label, fact]) => (fact ? `${label}:`.padEnd(LABEL_WIDTH) + fact : []));
  return `${formatTable(schema, screenWidth()).text}\n${lines(...listed)}`;
}

function formatTotals(summary: Properties): string | undefined {
  const total = (name: string): number => Number(summary[`total-${name}`] ?? 0);
  if (summary["total-records"] === undefined) return undefined;
  const stored = `${countOf(total("records"), "row")} in ${countOf(total("data-files"), "file")}, ${sizeText(total("files-size"))}`;
  const deletes = total("position-deletes") + total("equality-deletes");
  return deletes > 0 ? `${stored}, less ${countOf(deletes, "delete")}` : stored;
}
