import { z } from "zod";
import { quote, refuse } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import type { Serac } from "../client/index.js";
import { Where } from "../query/sql/where.js";
import type { IndexName } from "../vectors/root.js";

/** All that the tools may do. */
export type Reads = Pick<Serac, "listIndexes" | "status" | "listFields" | "count" | "retrieve" | "readSource">;

export const pathOf = ({ bucket, index }: IndexName): string => `${bucket}/${index}`;

/** What the tools can reach: every index of a Serac, or only the given ones. */
export class Scope {
  /** Empty if all indexes are open. */
  readonly indexes: readonly IndexName[];

  constructor(
    readonly serac: Reads,
    indexes: readonly IndexName[] = [],
  ) {
    this.indexes = [...new Map(indexes.map((name) => [pathOf(name), name])).values()];
  }

  /** The schema of an argument that names an index. Where the indexes are given, it lists them. */
  indexArgument(): z.ZodType<string, string> {
    const paths = this.indexes.map(pathOf);
    return paths.length > 0 ? z.enum(paths) : z.string().describe('As "bucket/index". The describe tool lists them.');
  }

  /** As `indexArgument`, but an only index need not be named. */
  targetArgument(): z.ZodType<string, string | undefined> {
    const [only, ...others] = this.indexes;
    return only && others.length === 0 ? this.indexArgument().default(pathOf(only)) : this.indexArgument();
  }

  /** `path` has passed `indexArgument`. */
  nameOf(path: string): IndexName {
    const [bucket, index, ...rest] = path.split("/");
    if (bucket && index && rest.length === 0) return { bucket, index };
    refuse(`${quote(path)} is no "bucket/index". Call describe with no arguments to list the indexes`);
  }

  /** A subquery could read any table, and so any other index. */
  checkCondition(where: string | undefined, params: JsonObject = {}): void {
    if (this.indexes.length > 0 && where !== undefined && new Where(where, params).subqueries.length > 0)
      refuse("this server is confined to some indexes, so a condition cannot hold a subquery; list the values");
  }
}
