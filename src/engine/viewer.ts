// Whom an engine serves, and which of the node's parts it lets them reach.
import type { ObjectStore } from "../objects/object-store.js";
import { narrowRestriction, refuseRestricted, type Restriction } from "../query/restriction.js";
import type { Buckets } from "../vectors/catalog/buckets.js";
import type { Indexes } from "../vectors/catalog/indexes.js";
import type { Documents } from "./documents.js";
import type { EngineNode } from "./engine-node.js";
import type { Joins } from "./lakehouse/joins/joins.js";
import type { TableCheck } from "./lakehouse/joins/open-tables.js";
import { objectSightOf } from "./object-sight.js";
import { closed, membersOf, overlaid } from "./overlay.js";
import type { Policies } from "./policies/policies.js";

export interface Viewer {
  readonly restriction?: Restriction;
  /** A viewer with a restriction reads no table, whatever this says. */
  readonly checkTable?: TableCheck;
}

type Part = "buckets" | "indexes" | "objects" | "documents" | "policies" | "lakehouse";

export interface Shown extends Pick<EngineNode, Part> {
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
  if (restriction) return restrictedParts(restriction, node);
  const { buckets, indexes, objects, documents, policies, lakehouse } = node;
  const joins = checkTable ? lakehouse.joins.checkedBy(checkTable) : lakehouse.joins;
  const checked = checkTable ? overlaid(lakehouse, { joins, tables: lakehouse.tables.joinedBy(joins) }) : lakehouse;
  return { buckets, indexes, objects, documents, policies, lakehouse: checked, joins };
}

/** Only what is known to honour a restriction is named here. */
function restrictedParts(restriction: Restriction, node: EngineNode): Shown {
  const { sights, policies } = node;
  const objects = node.objects.seenThrough(objectSightOf(sights.of(restriction)), node.timeLimit);
  const documents = node.documents.restrictedBy((index) => sights.restrict(index, restriction));
  return {
    buckets: closed<Buckets>("change a bucket", membersOf(node.buckets, "get", "list")),
    indexes: closed<Indexes>("change an index", membersOf(node.indexes, "get", "list")),
    objects: closed<ObjectStore>("change an object's locks, or look at a bucket as a whole", {
      ...membersOf(
        objects,
        "head",
        "readBody",
        "list",
        "listVersions",
        "put",
        "copy",
        "delete",
        "deleteMany",
        "setTags",
      ),
      buckets: closed<ObjectStore["buckets"]>("change a bucket", membersOf(objects.buckets, "get", "list")),
      uploads: objects.uploads,
    }),
    documents: closed<Documents>(
      "do this with documents",
      membersOf(documents, "maker", "findIndex", "prepareIndex", "read", "replace"),
    ),
    policies: closed<Policies>("change an embedding policy, or see the state of other objects than its own", {
      // The keys of `statusesOf` come from a listing.
      ...membersOf(policies, "getEmbeddingPolicy", "statusesOf"),
      async bucketStatus(request) {
        const { bucket, key = refuseRestricted('see the status of a whole bucket; name an object as "key"') } = request;
        await objects.head({ bucket, key });
        return policies.bucketStatus(request);
      },
    }),
    lakehouse: closed("use tables or their files"),
    // A table has no labels, and may be the one that an index is kept in or copied from.
    joins: node.lakehouse.joins.checkedBy(() => refuseRestricted("read a table")),
  };
}
