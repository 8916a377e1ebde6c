// Whom an engine serves, and which of the node's parts it lets them reach.
import type { ObjectStore } from "../objects/object-store.js";
import { narrowRestriction, refuseRestricted, type Restriction } from "../query/restriction.js";
import type { Documents } from "./documents.js";
import type { EngineNode } from "./engine-node.js";
import type { Joins } from "./lakehouse/joins/joins.js";
import type { TableCheck } from "./lakehouse/joins/open-tables.js";
import type { Lakehouse } from "./lakehouse/lakehouse.js";
import { closed, overlaid } from "./overlay.js";
import type { Policies } from "./policies/policies.js";

export interface Viewer {
  readonly restriction?: Restriction;
  /** A viewer with a restriction reads no table, whatever this says. */
  readonly checkTable?: TableCheck;
}

export interface Shown {
  readonly objects: ObjectStore;
  readonly documents: Documents;
  readonly policies: Policies;
  readonly lakehouse: Lakehouse;
  readonly joins: Joins;
}

export function narrowViewer(a: Viewer, b: Viewer): Viewer {
  const [first, second] = [a.checkTable, b.checkTable];
  const both: TableCheck = async (source) => {
    await first?.(source);
    await second?.(source);
  };
  return {
    restriction: narrowRestriction(a.restriction, b.restriction),
    checkTable: first && second ? both : (first ?? second),
  };
}

export function shownTo({ restriction, checkTable }: Viewer, node: EngineNode): Shown {
  const { objects, documents, policies, lakehouse } = node;
  if (restriction) {
    // A table has no labels, and may be the one that an index is kept in or copied from.
    const joins = lakehouse.joins.checkedBy(() => refuseRestricted("read a table"));
    return {
      objects: closed("use objects"),
      documents: closed("use documents"),
      policies: closed("use a bucket's embedding policy"),
      lakehouse: closed("use tables or their files"),
      joins,
    };
  }
  if (!checkTable) return { objects, documents, policies, lakehouse, joins: lakehouse.joins };
  const joins = lakehouse.joins.checkedBy(checkTable);
  const checked = overlaid(lakehouse, { joins, tables: lakehouse.tables.joinedBy(joins) });
  return { objects, documents, policies, lakehouse: checked, joins };
}
