import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { QueryHit } from "../../engine/operations.js";
import type { KnownIndex } from "../indexes/known-index.js";
import { PlaceHeading } from "../indexes/place-heading.js";
import { BOOKKEEPING_FIELDS, placeOfHit, sourceLink } from "../indexes/place.js";
import { ObjectLink } from "../parts/object-link.js";
import { changedLink, storedObjectOf } from "../routing/links.js";
import { startAtTop } from "../routing/scrolling.js";
import { Excerpt } from "./excerpt.js";
import { AllFields, FieldChips } from "./fields.js";
import { spansOfQuery } from "./highlights.js";
import type { Search } from "./search.js";

interface Props {
  readonly index: KnownIndex;
  readonly hit: QueryHit;
  readonly search: Search;
}

/** Marking the words of a longer text would hold up the page. */
const MARKED_CHARACTERS = 50_000;

export function Hit({ index, hit, search }: Props): JSX.Element {
  const { key, score, distance, metadata } = hit;
  const stored = hit.text ?? metadata[index.textField ?? ""];
  const text = typeof stored === "string" ? stored : undefined;
  const place = placeOfHit({ ...hit, text });
  const object = storedObjectOf(place.origin, place.source);
  const spans = useMemo(() => spansOfQuery(text?.slice(0, MARKED_CHARACTERS) ?? "", search.text), [hit]);

  const isShown = (name: string, value: unknown): boolean =>
    value === text ||
    value === place.title ||
    value === place.source ||
    (place.origin !== undefined && BOOKKEEPING_FIELDS.has(name));
  const measure =
    score !== undefined ? `score ${score.toFixed(3)}` : distance !== undefined && `distance ${distance.toFixed(3)}`;
  return (
    <li class="hit">
      <PlaceHeading place={place} link={text ? sourceLink(index.name, place, search.asOf) : undefined}>
        {measure && <span class="measure">{measure}</span>}
      </PlaceHeading>
      {text && <Excerpt text={text} spans={spans} />}
      <FieldChips fields={Object.entries(metadata).filter(([name, value]) => !isShown(name, value))} />
      <div class="hit-links">
        <a href={changedLink({ like: key, q: undefined })} onClick={startAtTop}>
          More like this
        </a>
        {object && <ObjectLink object={object}>Stored object</ObjectLink>}
        <AllFields metadata={metadata} />
      </div>
    </li>
  );
}
