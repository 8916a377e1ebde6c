// Tags, branches and rollback: commits that move a name, and write no file.
import { quote, refuse, SeracError } from "../../../base/errors.js";
import { suggestName } from "../../../base/nearest-name.js";
import type { Catalog, CatalogTable, TableCommit } from "../../../tables/catalog/catalog.js";
import type { SnapshotRef } from "../../../tables/metadata-shapes.js";
import { pinIceberg } from "../../../tables/scan/pin-iceberg.js";
import { MAIN_BRANCH, type Snapshot, snapshotById, type TableMetadata } from "../../../tables/table-metadata.js";
import { commitMetadata } from "../../../tables/write/commit-change.js";
import { headOf } from "../../../tables/write/produce-snapshot.js";
import { choiceOf } from "./choose-snapshot.js";
import { describerOf } from "./describe.js";
import type { RefReply, RollBackRequest, SetRefRequest, SnapshotSelector } from "./requests.js";

type RefType = SnapshotRef["type"];

const MAX_NAME_LENGTH = 255;

export function setRef(catalog: Catalog, id: string, type: RefType, request: SetRefRequest): Promise<RefReply> {
  const { name, replace = false } = request;
  if (name === MAIN_BRANCH) refuse(`"${MAIN_BRANCH}" is the table's own branch; to move it, roll back`);
  // Otherwise `asOf` would take it for a snapshot's id or a time.
  if (name === "" || name.length > MAX_NAME_LENGTH || choiceOf({ asOf: name }).ref !== name || name === "__proto__") {
    refuse(`a ${type} needs a name of 1 to ${MAX_NAME_LENGTH} characters that is no number, time or "__proto__"`);
  }
  return move(catalog, id, name, type, request, ({ refs }, target) => {
    const ref = refs[name];
    if (!ref || (ref.type === type && (replace || ref["snapshot-id"] === target["snapshot-id"]))) return;
    const advice = ref.type === type ? '; to move it, give "replace"' : "";
    throw new SeracError(
      "conflict",
      `the table has a ${ref.type} ${quote(name)}, at snapshot ${ref["snapshot-id"]}${advice}`,
    );
  });
}

/** To any snapshot that the table still has, so a rollback can itself be undone. */
export function rollBack(catalog: Catalog, id: string, request: RollBackRequest): Promise<RefReply> {
  const { branch = MAIN_BRANCH, ref, snapshot, asOf } = request;
  if ((ref ?? snapshot ?? asOf) === undefined) refuse('say where to roll back to, with "snapshot", "ref" or "asOf"');
  return move(catalog, id, branch, "branch", request, (metadata) => void headOf(metadata, branch));
}

export async function removeRef(catalog: Catalog, id: string, type: RefType, name: string): Promise<void> {
  if (name === MAIN_BRANCH) refuse(`"${MAIN_BRANCH}" is the table's own branch, and cannot be removed`);
  await commitMetadata(catalog, { id }, ({ metadata }) => {
    const { refs } = metadata;
    if (refs[name]?.type !== type) {
      const known = Object.keys(refs).filter((other) => refs[other]!.type === type);
      throw new SeracError("not_found", `the table has no ${type} ${quote(name)}${suggestName(name, known)}`);
    }
    return { requirements: unmoved(metadata, name), updates: [{ action: "remove-snapshot-ref", "ref-name": name }] };
  });
}

async function move(
  catalog: Catalog,
  id: string,
  name: string,
  type: RefType,
  selector: SnapshotSelector,
  check: (metadata: TableMetadata, target: Snapshot) => void,
): Promise<RefReply> {
  let target: Snapshot | undefined;
  let previous: bigint | undefined;
  const { metadata } = await commitMetadata(catalog, { id }, (table) => {
    target = selected(table, selector);
    check(table.metadata, target);
    const ref = table.metadata.refs[name];
    const snapshotId = target["snapshot-id"];
    previous = ref?.["snapshot-id"] === snapshotId ? undefined : ref?.["snapshot-id"];
    if (ref?.["snapshot-id"] === snapshotId) return undefined;
    return {
      requirements: unmoved(table.metadata, name),
      updates: [{ ...ref, action: "set-snapshot-ref", "ref-name": name, type, "snapshot-id": snapshotId }],
    };
  });
  return { snapshot: describerOf(metadata)(target!), previous: previous?.toString() };
}

function selected(table: CatalogTable, selector: SnapshotSelector): Snapshot {
  const { snapshotId } = pinIceberg(table, choiceOf(selector));
  if (snapshotId === undefined) throw new SeracError("not_found", "the table has no snapshot yet; append to it first");
  return snapshotById(table.metadata, BigInt(snapshotId))!;
}

function unmoved({ refs }: TableMetadata, name: string): TableCommit["requirements"] {
  return [{ type: "assert-ref-snapshot-id", ref: name, "snapshot-id": refs[name]?.["snapshot-id"] }];
}
