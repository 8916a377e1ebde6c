import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { FieldSummary } from "../../engine/browse-operations.js";
import type { CountReply } from "../../engine/operations.js";
import type { Facet } from "../../query/facets.js";
import { conditionFor, partsOf, toggled } from "../filter/conditions.js";
import { countText, numberText, shortened, valueText } from "../format.js";
import type { KnownIndex } from "../indexes/known-index.js";
import { BOOKKEEPING_FIELDS } from "../indexes/place.js";
import type { Load } from "../loading/use-load.js";
import { Loaded } from "../parts/states.js";
import { changedLink } from "../routing/links.js";
import { navigate } from "../routing/navigation.js";

export const FACET_SIZE = 20;
const MOST_FACETS = 16;
const FIRST_SHOWN = 6;
const LABEL_CHARACTERS = 60;
const COUNTABLE = /^(?:string|boolean|number|long|list)/;

export function facetFieldsOf({ fields, textField }: KnownIndex): FieldSummary[] {
  const holdsChunks = fields.some(({ name }) => name === "chunk_count");
  const isTelling = ({ name, type, filterable }: FieldSummary): boolean =>
    filterable && COUNTABLE.test(type) && name !== textField && !(holdsChunks && BOOKKEEPING_FIELDS.has(name));
  return fields.filter(isTelling).slice(0, MOST_FACETS);
}

interface Props {
  readonly index: KnownIndex;
  readonly counts: Load<CountReply>;
  readonly where: string;
}

export function Facets({ index, counts, where }: Props): JSX.Element {
  // On a phone they would push the hits off the screen.
  const [startsOpen] = useState(() => matchMedia("(min-width: 720px)").matches);
  const applied = partsOf(where);
  const groupsOf = ({ facets = [] }: CountReply): JSX.Element[] =>
    facets.flatMap((facet) => {
      const field = index.fields.find(({ name }) => name === facet.field);
      if (!field) return [];
      const isApplied = facet.values.some(({ value }) => applied.includes(conditionFor(field, value)));
      // A field in which every row differs, as an id does, groups nothing.
      const groups = facet.values.some(({ count }) => count > 1) || (facet.field === "source" && facet.distinct > 1);
      return isApplied || groups ? <FacetGroup key={facet.field} facet={facet} field={field} where={where} /> : [];
    });
  return (
    <details class="facets" open={startsOpen}>
      <summary>
        <h2>Facets</h2>
      </summary>
      <Loaded load={counts}>
        {(reply) => (
          <>
            <p class="muted">
              Of {countText(reply.count, "row")}
              {where !== "" && " under the filter"}
            </p>
            {groupsOf(reply)}
          </>
        )}
      </Loaded>
    </details>
  );
}

function FacetGroup({
  facet,
  field,
  where,
}: {
  readonly facet: Facet;
  readonly field: FieldSummary;
  readonly where: string;
}): JSX.Element {
  const [showsAll, setShowsAll] = useState(false);
  const applied = partsOf(where);
  const values = facet.values.map((each) => ({ ...each, condition: conditionFor(field, each.value) }));
  const shown = values.filter(
    ({ condition }, position) => showsAll || position < FIRST_SHOWN || applied.includes(condition),
  );
  return (
    <div class="facet" role="group" aria-label={field.name}>
      <h3>{field.name}</h3>
      {shown.map(({ value, count, condition }) => (
        <button
          key={condition}
          type="button"
          aria-pressed={applied.includes(condition)}
          onClick={() => navigate(changedLink({ where: toggled(where, condition) }))}
        >
          <span>{shortened(valueText(value), LABEL_CHARACTERS) || "(empty)"}</span>{" "}
          <span class="measure">{numberText(count)}</span>
        </button>
      ))}
      {values.length > FIRST_SHOWN && (
        <button type="button" class="link" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? "Fewer" : `${values.length - FIRST_SHOWN} more`}
        </button>
      )}
    </div>
  );
}
