import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Json } from "../../base/json.js";
import type { Metadata } from "../../vectors/row.js";
import { shortened, valueText } from "../format.js";
import { Facts } from "../parts/data.js";

const MOST_CHIPS = 8;
const CHIP_CHARACTERS = 48;

const chipText = (value: Json): string =>
  shortened(Array.isArray(value) ? value.map(valueText).join(", ") : valueText(value), CHIP_CHARACTERS);

export function FieldChips({ fields }: { readonly fields: readonly (readonly [string, Json])[] }): JSX.Element | null {
  if (fields.length === 0) return null;
  return <Facts look="chips" facts={fields.slice(0, MOST_CHIPS).map(([name, value]) => [name, chipText(value)])} />;
}

/** Drawn only once it is opened, since a row's metadata may be a megabyte. */
export function AllFields({ metadata }: { readonly metadata: Metadata }): JSX.Element | null {
  const [isOpen, setOpen] = useState(false);
  const fields = Object.entries(metadata);
  if (fields.length === 0) return null;
  return (
    <details class="all-fields" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>All fields</summary>
      {isOpen && <Facts facts={fields.map(([name, value]) => [name, valueText(value)])} />}
    </details>
  );
}
