import { quote } from "../../base/errors.js";
import type { HistoryReply, TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { type Column, formatTable } from "../table.js";
import { lines, nameOf, runAndPrint, screenWidth } from "./print-reply.js";
import type { TableFlags } from "./table-flags.js";

export interface RefFlags extends TableFlags {
  readonly asOf?: string;
  readonly replace?: boolean;
}

export interface RollBackFlags extends TableFlags {
  readonly to: string;
  readonly branch?: string;
}

type RefType = "tag" | "branch";

export function set(type: RefType, table: TableRequest, name: string, flags: RefFlags): Promise<void> {
  const request = { ...table, name, asOf: flags.asOf, replace: flags.replace };
  const operation = type === "tag" ? "setTableTag" : "setTableBranch";
  return runAndPrint(
    (serac) => serac[operation](request),
    flags,
    ({ snapshot }) => lines(`The ${type} ${quote(name)} is at snapshot ${snapshot.id}, made at ${snapshot.timestamp}.`),
  );
}

export function remove(type: RefType, table: TableRequest, name: string, flags: TableFlags): Promise<void> {
  const operation = type === "tag" ? "removeTableTag" : "removeTableBranch";
  return runAndPrint(
    (serac) => serac[operation]({ ...table, name }),
    flags,
    () => lines(`Removed the ${type} ${quote(name)}.`),
  );
}

export function rollBack(table: TableRequest, flags: RollBackFlags): Promise<void> {
  const { to: asOf, branch } = flags;
  const moved = branch === undefined ? nameOf(table) : `The branch ${quote(branch)}`;
  return runAndPrint(
    (serac) => serac.rollBackTable({ ...table, asOf, branch }),
    flags,
    ({ snapshot, previous }) =>
      lines(
        `${moved} is at snapshot ${snapshot.id}, made at ${snapshot.timestamp}.`,
        previous === undefined ? "It was there already." : `To undo this, roll back to ${previous}.`,
      ),
  );
}

export function history(table: TableRequest, flags: TableFlags): Promise<void> {
  return runAndPrint((serac) => serac.tableHistory(table), flags, formatHistory);
}

function formatHistory(reply: HistoryReply): string {
  const snapshots = reply.snapshots.toReversed();
  if (snapshots.length === 0) return lines("The table has no snapshot yet.");
  const counts = (heading: string, ...names: string[]): Column => ({
    heading,
    isNumeric: true,
    cells: snapshots.map(({ summary }) => {
      const count = names.reduce((sum, name) => sum + Number(summary[name] ?? 0), 0);
      return count > 0 ? count.toLocaleString("en-US") : "";
    }),
  });
  const notes = snapshots.map(({ branches, tags, isAncestor }) =>
    [...branches, ...tags, ...(isAncestor ? [] : ["(not on main)"])].join(", "),
  );
  const columns: Column[] = [
    { heading: "snapshot", cells: snapshots.map(({ id }) => id), isNumeric: true },
    { heading: "made at", cells: snapshots.map(({ timestamp }) => timestamp) },
    { heading: "operation", cells: snapshots.map(({ operation = "" }) => operation) },
    counts("rows added", "added-records"),
    counts("removed", "deleted-records"),
    counts("deletes", "added-position-deletes", "added-equality-deletes"),
    { heading: "names", cells: notes, comfortableWidth: 24 },
  ];
  return formatTable(columns, screenWidth()).text;
}
