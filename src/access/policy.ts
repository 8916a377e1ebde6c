// What a bucket's or a table's policy says of one act. `parse-policy.ts` makes them.
import type { ActionName, Service } from "./actions.js";
import type { Connection } from "./caller.js";
import type { Wildcard } from "./wildcard.js";

export interface Statement {
  /** For messages: its Sid, or its number. */
  readonly name: string;
  readonly effect: "Allow" | "Deny";
  isAbout(keyId: string): boolean;
  readonly actions: ReadonlySet<ActionName>;
  /** Of the last part of an ARN. */
  readonly resources: readonly Wildcard[];
  /** The statement has NotResource. */
  readonly exceptsResources: boolean;
  readonly condition?: (connection: Connection) => boolean;
}

/** Refuses a policy, and names the statement between the two texts. */
export type Fail = (problem: string, advice?: string) => never;

export interface Policy {
  readonly statements: readonly Statement[];
  /** It allows something to "*". */
  readonly isOpenToAllKeys: boolean;
}

/** "some" and "all" are of the resources whose names begin with the one given. */
export type Extent = "some" | "all";

export interface Act {
  readonly keyId: string;
  readonly action: ActionName;
  /** The last part of an ARN. */
  readonly resource: string;
  readonly extent?: Extent;
  readonly connection?: Connection;
}

const ITEMS: Readonly<Record<Service, string>> = { s3: "/", s3vectors: "/index/", s3tables: "/table/" };

/** The last part of the ARN of a bucket, or of an object, an index or a table's id in it. */
export function resourceName(service: Service, bucket: string, item?: string): string {
  const name = service === "s3" ? bucket : `bucket/${bucket}`;
  return item === undefined ? name : name + ITEMS[service] + item;
}

export function findStatement({ statements }: Policy, effect: Statement["effect"], act: Act): Statement | undefined {
  return statements.find(
    (statement) =>
      statement.effect === effect &&
      statement.actions.has(act.action) &&
      statement.isAbout(act.keyId) &&
      reaches(statement, act) &&
      meetsCondition(statement, act),
  );
}

/** A connection that has closed may not tell its peer. It then gets the worse of each statement. */
function meetsCondition({ effect, condition }: Statement, { connection }: Act): boolean {
  return !condition || (connection ? condition(connection) : effect === "Deny");
}

/** To be allowed all, each must be allowed and none denied. To be allowed some, one must be, and not all denied. */
function reaches({ effect, resources, exceptsResources }: Statement, { resource, extent }: Act): boolean {
  const isOfEach = (extent === "all") === (effect === "Allow");
  const test = extent === undefined ? "matches" : isOfEach === exceptsResources ? "matchesSome" : "matchesAll";
  return resources.some((pattern) => pattern[test](resource)) !== exceptsResources;
}
