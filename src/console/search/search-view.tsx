import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { QueryReply } from "../../engine/operations.js";
import { isFilterError } from "../filter/filter-editor.js";
import { countText } from "../format.js";
import { AsOfNotice } from "../indexes/as-of-notice.js";
import type { IndexViewProps, KnownIndex } from "../indexes/known-index.js";
import { useLoad, useReloadOn } from "../loading/use-load.js";
import { type Pages, usePages } from "../loading/use-pages.js";
import { MoreButton } from "../parts/paging.js";
import { Empty, Loaded, Warnings } from "../parts/states.js";
import { changedLink, type LinkParams } from "../routing/links.js";
import { navigate } from "../routing/navigation.js";
import { serac } from "../serac.js";
import { FACET_SIZE, facetFieldsOf, Facets } from "./facets.js";
import { Funnel } from "./funnel.js";
import { Hit } from "./hit.js";
import { SearchForm } from "./search-form.js";
import { queryOf, type Search, searchIn, selectionOf } from "./search.js";

export function SearchView({ index, params }: IndexViewProps): JSX.Element {
  const search = searchIn(params, index);
  const results = usePages<QueryReply>(
    async (before, signal) =>
      serac.query({ ...queryOf(index, search), explain: !before, cursor: before?.nextCursor }, { signal }),
    ({ nextCursor }) => nextCursor !== undefined,
    [params],
  );
  const counts = useLoad(
    (signal) => {
      const facets = facetFieldsOf(index).map(({ name }) => name);
      return serac.count(
        { ...selectionOf(index, search), ...(facets.length > 0 && { facets, facetSize: FACET_SIZE }) },
        { signal },
      );
    },
    [search.where, search.asOf],
  );
  useReloadOn(counts, JSON.stringify([index.status.rows, index.fields]));
  useReloadOn(results.first, index.status.rows === 0);
  const { value: reply, error } = results.first;

  const reload = (): void => {
    results.first.reload();
    counts.reload();
  };
  const onSearch = (changes: LinkParams): void => {
    const link = changedLink(changes);
    if (link === location.pathname + location.search) return reload();
    navigate(link);
    if (counts.error) counts.reload();
  };
  return (
    <>
      <SearchForm index={index} search={search} error={error} onSearch={onSearch} />
      <AsOfNotice asOf={search.asOf} snapshot={reply?.snapshot} />
      {!isFilterError(error) && (
        <div class="search-results">
          <div>{!(error && counts.error) && <Facets index={index} counts={counts} where={search.where} />}</div>
          <Results index={index} search={search} results={{ ...results, first: { ...results.first, reload } }} />
          <div aria-busy={results.first.isLoading}>
            {reply?.plan && <Funnel plan={reply.plan} hits={reply.hits.length} />}
          </div>
        </div>
      )}
    </>
  );
}

interface ResultsProps {
  readonly index: KnownIndex;
  readonly search: Search;
  readonly results: Pages<QueryReply>;
}

function Results({ index, search, results: { first, all, more } }: ResultsProps): JSX.Element {
  const hits = all.flatMap((page) => page.hits);
  const list = useRef<HTMLOListElement>(null);
  // The reader goes on at the first of the new hits. The button that had the focus may be gone.
  useEffect(() => {
    if (all.length > 1)
      list.current?.children[hits.length - all.at(-1)!.hits.length]?.querySelector<HTMLElement>("a[href]")?.focus();
  }, [all.length]);

  const isListing = first.value?.plan?.mode === "scan";
  const found = isListing
    ? `${countText(hits.length, "row")}, in the order of their keys`
    : countText(hits.length, "hit");
  return (
    <section class="stack tight" aria-label="Results">
      <div class="results-head">
        <h2>Results</h2>
        <p class="muted" role="status">
          {first.value && (first.isLoading ? "Searching…" : found)}
        </p>
      </div>
      {search.like !== undefined && (
        <div class="notice">
          <p>
            Rows like <code>{search.like}</code>
          </p>
          <a href={changedLink({ like: undefined })}>Clear</a>
        </div>
      )}
      <Loaded load={first} label="Searching…">
        {({ warnings }) => (
          <>
            <Warnings warnings={warnings} />
            {hits.length === 0 ? (
              <NoHits search={search} />
            ) : (
              <ol ref={list} class="hits">
                {hits.map((hit) => (
                  <Hit key={hit.key} index={index} hit={hit} search={search} />
                ))}
              </ol>
            )}
            <MoreButton more={more} label="More results" />
          </>
        )}
      </Loaded>
    </section>
  );
}

function NoHits({ search: { text, where, mode } }: { readonly search: Search }): JSX.Element {
  if (where !== "") {
    return (
      <Empty title="Nothing matches">
        <a href={changedLink({ where: undefined })}>Search without the filter</a>
      </Empty>
    );
  }
  if (text !== "" && mode === "keyword") return <Empty title="Nothing matches">No row has any of these words.</Empty>;
  return <Empty title="No rows">Rows are searchable as soon as they are written.</Empty>;
}
