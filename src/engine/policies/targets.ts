import { unless } from "../../base/errors.js";
import type { PolicyRecord, Target } from "../../objects/policy-record.js";
import type { IndexName } from "../../vectors/root.js";
import { acrossPromotion, type IndexAddress } from "../documents.js";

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

/** Undefined if the target's index is gone. */
export function atTarget<T>(
  role: Role,
  target: Target,
  work: (address: IndexAddress) => Promise<T>,
): Promise<T | undefined> {
  const { uuid } = target;
  const address = { ...indexNameOf(target), uuid, successor: role === "building" ? uuid : undefined };
  return acrossPromotion(address, work).catch(unless("not_found"));
}
