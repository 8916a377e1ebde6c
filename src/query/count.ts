import { checkCount } from "../vectors/check-input.js";
import { LIMITS } from "../vectors/limits.js";
import type { IndexHandle } from "../vectors/vector-index.js";
import { countFacet, type Facet } from "./facets.js";
import { type ReadResult, readSelection, resultOf, type SelectRequest, warnOfUnseenFields } from "./read-request.js";

export interface CountRequest extends SelectRequest {
  readonly facets?: readonly string[];
  readonly facetSize?: number;
}

export interface CountResult extends ReadResult {
  readonly count: number;
  readonly facets?: readonly Facet[];
}

const DEFAULT_FACET_SIZE = 20;

/** Exact, for the count and for every facet. */
export async function count(index: IndexHandle, request: CountRequest): Promise<CountResult> {
  const { facets: names, facetSize = DEFAULT_FACET_SIZE, trace } = request;
  checkCount("facetSize", facetSize, LIMITS.facetSize);
  if (names?.length) checkCount("the number of facets", names.length, LIMITS.facets);
  return readSelection(index, request, async (selection, fields) => {
    const infos = names?.map((name) => fields.resolveFilterable(name));
    if (names) await warnOfUnseenFields(selection.view, fields);
    const facets =
      names && (await Promise.all(names.map((name, i) => countFacet(selection, name, infos![i]!, facetSize))));
    if (facets) trace?.mark("facets");
    return { ...resultOf(selection.view, fields), count: selection.count, facets };
  });
}
