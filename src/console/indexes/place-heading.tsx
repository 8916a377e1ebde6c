import type { ComponentChildren, JSX } from "preact";
import type { Place } from "./place.js";

interface Props {
  readonly place: Place;
  /** To the source. A row with no text has none. */
  readonly link?: string;
  /** Stands at the end of the first line. */
  readonly children?: ComponentChildren;
}

export function PlaceHeading({ place: { source, title, heading, page }, link, children }: Props): JSX.Element {
  const details = [title && source, page !== undefined && `page ${page}`, heading !== title && heading].filter(Boolean);
  return (
    <div class="place">
      <h3>
        <a href={link}>{title || source}</a>
      </h3>
      {children}
      {details.length > 0 && <p class="muted">{details.join(" · ")}</p>}
    </div>
  );
}
