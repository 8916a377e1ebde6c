// What the views of one index need to know of it.
import type { FieldSummary } from "../../engine/browse-operations.js";
import { DEFAULT_TEXT_FIELD, type QueryMode, type StatusReply } from "../../engine/operations.js";
import type { Facet } from "../../query/facets.js";
import type { IndexName } from "../../vectors/root.js";
import { serac } from "../serac.js";

export interface KnownIndex {
  readonly name: IndexName;
  readonly status: StatusReply;
  readonly fields: readonly FieldSummary[];
  readonly textField?: string;
  /** The ways in which a text can be searched for, the default first. */
  readonly modes: readonly QueryMode[];
}

export interface IndexViewProps {
  readonly index: KnownIndex;
  readonly params: URLSearchParams;
}

const SUGGESTED_VALUES = 500;

export async function loadIndex(name: IndexName, signal: AbortSignal): Promise<KnownIndex> {
  const [status, { fields }] = await Promise.all([serac.status(name, { signal }), serac.listFields(name, { signal })]);
  const textField = status.textField ?? fields.find(({ name }) => name === DEFAULT_TEXT_FIELD)?.name;
  const [embeds, hasText] = [status.model !== undefined, textField !== undefined];
  const works = { hybrid: embeds && hasText, vector: embeds, keyword: hasText };
  const modes = (["hybrid", "vector", "keyword"] as const).filter((mode) => works[mode]);
  return { name, status, fields, textField, modes };
}

/** What the filter editor takes to know an index. */
export function filterKnowledge({ name, fields, textField }: KnownIndex): {
  fields: readonly Pick<FieldSummary, "name" | "type">[];
  valuesOf(field: string, signal: AbortSignal): Promise<Facet["values"]>;
} {
  return {
    fields: [...fields.filter(({ filterable }) => filterable), { name: "_key", type: "string" }],
    async valuesOf(field, signal) {
      if (field === textField || field === "_key") return [];
      const { facets } = await serac.count({ ...name, facets: [field], facetSize: SUGGESTED_VALUES }, { signal });
      return facets?.[0]?.values ?? [];
    },
  };
}
