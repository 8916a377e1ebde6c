import type { Deadline } from "../base/deadline.js";
import { compareUtf8 } from "../base/utf8-order.js";
import { KIND } from "../vectors/fields/field-kinds.js";
import type { IndexView } from "../vectors/index-view.js";
import type { IndexHandle } from "../vectors/vector-index.js";
import type { FieldSummary } from "./browse-operations.js";

const PLAIN_KINDS = ["string", "number", "boolean", "list", "object"] as const;

/** The declared fields, and those that rows have had. Unless the view is restricted no row is read, since an index keeps count of them. */
export async function listFields(index: IndexHandle, deadline?: Deadline): Promise<FieldSummary[]> {
  await index.follower.refreshRoot();
  return index.read({ deadline }, async (view) => {
    const { definition, attributes } = view.root;
    const linked = attributes.link === undefined ? undefined : definition.tableColumns;
    const columns = [...(linked?.types ?? []), ...(definition.schema?.columns ?? [])];
    const declared = new Map(columns.map(({ name, type }) => [name, type]));
    const seen = await kindsByField(view);
    return [...new Set([...declared.keys(), ...seen.keys()])].sort(compareUtf8).map((name) => ({
      name,
      type: declared.get(name) ?? typeOf(seen.get(name) ?? 0),
      declared: declared.has(name),
      filterable: !definition.nonFilterableFields.includes(name),
    }));
  });
}

async function kindsByField(view: IndexView): Promise<Map<string, number>> {
  if (view.visibleFields) return view.visibleFields.kinds();
  const kinds = new Map<string, number>();
  for (const [name, [values]] of (await view.tallies()).flatMap((tally) => [...tally.kinds])) {
    kinds.set(name, (kinds.get(name) ?? 0) | values);
  }
  return kinds;
}

/** A field that has only been null is "mixed" too, since it may yet hold anything. */
function typeOf(kinds: number): string {
  const [first, second] = PLAIN_KINDS.filter((kind) => kinds & KIND[kind]);
  return first && !second ? first : "mixed";
}
