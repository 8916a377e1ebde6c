import { unless } from "../../base/errors.js";
import type { PolicyRecord, Target } from "../../objects/policy-record.js";
import type { IndexName } from "../../vectors/root.js";
import type { IndexAddress } from "../documents.js";

export type Role = "serving" | "building" | "former";

export const indexNameOf = ({ vectorBucket, index }: Pick<Target, "vectorBucket" | "index">): IndexName => ({
  bucket: vectorBucket,
  index,
});

export function targetsOf({ serving, building, former }: PolicyRecord): [Role, Target][] {
  const all: [Role, Target | undefined][] = [
    ["serving", serving],
    ["building", building],
    ...former.map((target): [Role, Target] => ["former", target]),
  ];
  return all.flatMap(([role, target]) => (target ? [[role, target]] : []));
}

/** The successor comes first, or a switch could bring back what has just been removed. */
export function removalOrderOf(record: PolicyRecord): [Role, Target][] {
  return targetsOf(record).sort(([a], [b]) => Number(b === "building") - Number(a === "building"));
}

/** Undefined if the target's index is gone. A successor is looked for under its index's own name too, in case it took over. */
export async function atTarget<T>(
  role: Role,
  target: Target,
  work: (address: IndexAddress) => Promise<T>,
): Promise<T | undefined> {
  const address = { ...indexNameOf(target), uuid: target.uuid };
  const asSuccessor =
    role === "building" ? await work({ ...address, successor: target.uuid }).catch(unless("not_found")) : undefined;
  return asSuccessor ?? work(address).catch(unless("not_found"));
}
