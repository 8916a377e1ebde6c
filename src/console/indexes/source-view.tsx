import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { SourceReply } from "../../engine/rag-operations.js";
import { usePages } from "../loading/use-pages.js";
import { ObjectLink } from "../parts/object-link.js";
import { Card } from "../parts/page.js";
import { MoreButton } from "../parts/paging.js";
import { Loaded, Warnings } from "../parts/states.js";
import { changedLink, storedObjectOf } from "../routing/links.js";
import { AllFields } from "../search/fields.js";
import { serac } from "../serac.js";
import { AsOfNotice } from "./as-of-notice.js";
import type { IndexViewProps } from "./known-index.js";
import { offsetIn, type Place, placeIn } from "./place.js";

/** How much comes before the passage at first, and how much more each request brings. */
const LEAD_CHARACTERS = 4000;
const PAGE_CHARACTERS = 20_000;
const MOST_CHARACTERS = 500_000;

export function SourceView({ index, params }: IndexViewProps): JSX.Element {
  const place = placeIn(params);
  const asOf = params.get("asOf") ?? undefined;
  const from = offsetIn(params, "from") ?? Math.max(0, place.startOffset - LEAD_CHARACTERS);
  const { first, all, more } = usePages<SourceReply>(
    (before, signal) => {
      const { source, origin } = place;
      const startOffset = before?.endOffset ?? from;
      // The first page reaches past the passage, however far back it begins.
      const maxCharacters = Math.min(Math.max(0, place.endOffset - startOffset) + PAGE_CHARACTERS, MOST_CHARACTERS);
      return serac.readSource({ ...index.name, source, origin, asOf, startOffset, maxCharacters }, { signal });
    },
    ({ hasMore }) => hasMore,
    [params],
  );
  return (
    <>
      <AsOfNotice asOf={asOf} />
      <Loaded load={first}>
        {({ source, origin, title, startOffset, metadata }) => {
          const object = storedObjectOf(origin, source);
          const hasChanged = all.some(({ version }) => version !== (place.version ?? all[0]!.version));
          return (
            <div class="reading stack">
              <Warnings
                warnings={
                  hasChanged ? ["the document has changed since this link was made, so the passage is not marked"] : []
                }
              />
              <Card title={title || source} actions={object && <ObjectLink object={object}>Stored object</ObjectLink>}>
                {(title || origin) && <p class="muted">{origin === undefined ? source : `${source}, in ${origin}`}</p>}
                {startOffset > 0 && (
                  <a class="button more" href={changedLink({ from: Math.max(0, startOffset - PAGE_CHARACTERS) })}>
                    Earlier text
                  </a>
                )}
                <SourceText pages={all} place={hasChanged ? undefined : place} scrolls={!params.has("from")} />
                <MoreButton more={more} label="More text" />
                <AllFields metadata={metadata} />
              </Card>
            </div>
          );
        }}
      </Loaded>
    </>
  );
}

interface TextProps {
  readonly pages: readonly SourceReply[];
  readonly place?: Place;
  readonly scrolls: boolean;
}

function SourceText({ pages, place, scrolls }: TextProps): JSX.Element {
  const mark = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!scrolls) return;
    mark.current?.focus({ preventScroll: true });
    mark.current?.scrollIntoView({ block: mark.current.offsetHeight < innerHeight ? "center" : "start" });
  }, [pages[0]]);

  const text = pages.map((page) => page.text).join("");
  const within = (offset = 0): number => Math.max(0, offset - pages[0]!.startOffset);
  const start = within(place?.startOffset);
  const end = Math.max(start, within(place?.endOffset));
  const passage = text.slice(start, end);
  return (
    <p class="stored-text source-text">
      {text.slice(0, start)}
      {passage !== "" && (
        <mark ref={mark} tabIndex={-1}>
          {passage}
        </mark>
      )}
      {text.slice(end)}
    </p>
  );
}
