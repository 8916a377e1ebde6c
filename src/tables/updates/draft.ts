import { refuse } from "../../base/errors.js";
import type { TableMetadata } from "../table-metadata.js";
import { LAST_ADDED } from "./updates.js";

type Part = "schema" | "partition spec" | "sort order";

/** A table's metadata part way through a commit. It changes no object that it was given. */
export class Draft {
  readonly lastAdded = new Map<Part, number>();
  readonly addedSnapshots = new Set<bigint>();

  constructor(
    public metadata: TableMetadata,
    readonly nowMs: number,
  ) {}

  /** `metadata` stays the same object while nothing changes. */
  set<Name extends keyof TableMetadata>(name: Name, value: TableMetadata[Name]): void {
    if (this.metadata[name] !== value) this.metadata = { ...this.metadata, [name]: value };
  }

  /** The id that an update means, which is one of `known`. */
  resolve(part: Part, id: number, known: readonly number[]): number {
    if (id === LAST_ADDED) {
      return this.lastAdded.get(part) ?? refuse(`the commit chooses the last added ${part}, but adds none before that`);
    }
    if (!known.includes(id)) refuse(`the table has no ${part} ${id}`);
    return id;
  }
}

/** The same list, if it holds nothing to remove. */
export function without<List extends readonly unknown[] | undefined>(
  list: List,
  isRemoved: (item: NonNullable<List>[number]) => boolean,
): List | NonNullable<List>[number][] {
  return list?.some(isRemoved) ? list.filter((item) => !isRemoved(item)) : list;
}

export function nextId(ids: readonly number[], first: number): number {
  return ids.reduce((next, id) => Math.max(next, id + 1), first);
}
