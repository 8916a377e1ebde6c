// Each step of the catalog must have a request behind it, and each acknowledged request a step.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import type { TableRecord } from "../../../src/tables/catalog/records.js";
import type { OpenTable } from "../../../src/tables/open-table.js";
import { currentSchema } from "../../../src/tables/table-metadata.js";
import { idsIn } from "../tables/verdicts.js";
import type { Intent, Request, World } from "./world.js";

const typeOf = ({ metadata }: OpenTable) => currentSchema(metadata).fields[0].type;

export async function checkSteps(world: World) {
  const known = new Map<string, number[]>();
  for (let at = 1; at <= world.history.now; at++) {
    const [before, after] = [world.tablesAt(at - 1), world.tablesAt(at)];
    const names = after.map(({ name }) => name.name);
    assert.equal(new Set(names).size, names.length, "two tables have one name");
    const explain = (intent: Intent) => findCause(world, at, intent);
    for (const { id, name } of before)
      if (!after.some((each) => each.id === id)) explain({ kind: "drop", names: [name.name] });
    const appended: Request[] = [];
    for (const record of after) {
      const earlier = before.find(({ id }) => id === record.id);
      if (!earlier) explain({ kind: "create", names: [record.name.name] });
      else if (earlier.name.name !== record.name.name)
        explain({ kind: "rename", names: [earlier.name.name, record.name.name] });
      if (earlier && earlier.metadataLocation !== record.metadataLocation)
        appended.push(...(await checkCommit(world, at, earlier, record, known)));
    }
    for (const request of appended) {
      const count = appended.filter((each) => each === request).length;
      assert(
        count === request.names.length || mayBeHidden(world, request),
        `row ${request.row} came to ${count} of its tables`,
      );
    }
  }
  for (const request of world.requests) {
    const { kind, names, outcome, appliedAt } = request;
    if (outcome !== "acknowledged" || kind === "replace") continue;
    assert(
      appliedAt !== undefined || mayBeHidden(world, request),
      `the acknowledged ${kind} of ${names.join()} is lost`,
    );
  }
}

const canApply = ({ from, to, outcome }: Request, at: number) => outcome !== "refused" && from < at && at <= to;

/** Of those that may be the cause, the one whose caller was the first to hear. */
function findCause({ requests }: World, at: number, { kind, names }: Intent) {
  const [cause] = requests
    .filter((each) => each.kind === kind && isDeepStrictEqual(each.names, names))
    .filter((each) => canApply(each, at) && each.appliedAt === undefined)
    .sort((a, b) => Math.sign(a.to - b.to) || 0);
  assert(cause, `no request explains the ${kind} of ${names.join()}`);
  cause.appliedAt = at;
}

/** A commit that shares a log entry with the drop of its table is never seen. */
function mayBeHidden({ requests }: World, append: Request) {
  const isDrop = ({ kind, appliedAt }: Request) =>
    kind === "drop" && appliedAt !== undefined && canApply(append, appliedAt);
  return append.kind === "append" && requests.some(isDrop);
}

/** Gives the append that the commit made, if any. Every row must be readable as the table's present type. */
async function checkCommit(
  world: World,
  at: number,
  earlier: TableRecord,
  record: TableRecord,
  known: Map<string, number[]>,
) {
  const { history, requests } = world;
  const [base, next] = [await history.open(earlier.metadataLocation!), await history.open(record.metadataLocation!)];
  const had = await idsIn(base, known);
  const has = await idsIn(next, known).catch((error: unknown) => assert.fail(`a table cannot be read: ${error}`));
  const wasNamedBy = (request: Request) =>
    history.moments
      .slice(request.from, at)
      .some(({ tables }) => request.names.includes(tables.get(record.id)?.name.name ?? ""));
  const causes = requests.filter((request) => canApply(request, at) && wasNamedBy(request));
  if (typeOf(base) !== typeOf(next) || (has.length === 0 && had.length > 0)) {
    assert(has.length === 0 && causes.some(({ kind }) => kind === "replace"), "no request explains a replacement");
    return [];
  }
  assert(
    had.every((row) => has.includes(row)),
    `a commit lost rows: ${had.join()} became ${has.join()}`,
  );
  if (has.length === had.length) return [];
  const cause = causes.find(({ row }) => row !== undefined && has.includes(row) && !had.includes(row));
  assert(cause && has.length === had.length + 1, `no request explains that ${had.join()} became ${has.join()}`);
  assert((cause.appliedAt ??= at) === at, `row ${cause.row} was appended at two moments`);
  return [cause];
}
