import { quote } from "../../base/errors.js";

/** A table as a subquery or a lookup names it. With neither owner, it lies in the request's own bucket. */
export interface TableReference {
  readonly bucket?: string;
  readonly catalog?: string;
  /** The namespace's levels, and the name. */
  readonly parts: readonly string[];
}

/** Hyphens need no quotes, since most buckets have one. */
const PART = /"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|[\p{L}\p{N}\p{M}_$]+(?:-[\p{L}\p{N}\p{M}_$]+)*/uy;
const MAX_LENGTH = 4096;

export const TABLE_FORMS = "namespace.name, or bucket.namespace.name";

/** Reads `[bucket. | bucket/ | catalog:]namespace.name` at the start of a text, and says how long it is. */
export function readTableReference(text: string, fail: (problem: string) => never): [TableReference, length: number] {
  const head = text.slice(0, MAX_LENGTH);
  const parts: string[] = [];
  let ownerMark: string | undefined;
  let length = 0;
  for (let from = 0; ; from = length + 1) {
    PART.lastIndex = from;
    const match = PART.exec(head);
    if (!match) break;
    if (parts.length === 1) ownerMark = head[length];
    parts.push(match[1]?.replaceAll('""', '"') ?? match[2]?.replaceAll("``", "`") ?? match[0]);
    length = PART.lastIndex;
    if (head[length] !== "." && !(parts.length === 1 && (head[length] === "/" || head[length] === ":"))) break;
  }
  if (parts.length === 0) fail(`expected a table, as ${TABLE_FORMS}`);
  if (parts.length < (ownerMark === "." ? 2 : 3))
    fail(`table ${quote(head.slice(0, length))} has no namespace; write ${TABLE_FORMS}`);
  if (parts.length === 2) return [{ parts }, length];
  return [{ [ownerMark === ":" ? "catalog" : "bucket"]: parts[0], parts: parts.slice(1) }, length];
}
