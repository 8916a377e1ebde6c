import type { JSX } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { hasCode, messageOf } from "../../base/errors.js";
import type { Facet } from "../../query/facets.js";
import { countText, sentence } from "../format.js";
import { useLoad } from "../loading/use-load.js";
import { Icon } from "../parts/icons.js";
import type { Field } from "./conditions.js";
import { accepted, slotAt, type Suggestion, suggestionsFor } from "./suggestions.js";

interface Props {
  readonly value: string;
  readonly fields: readonly Field[];
  /** What the server made of the condition that was last sent. */
  readonly error?: unknown;
  valuesOf?(field: string, signal: AbortSignal): Promise<Facet["values"]>;
  onChange(value: string): void;
}

/** Whether an error belongs beside the editor, and not in the place of the results. */
export function isFilterError(error: unknown): boolean {
  return hasCode(error, "invalid") && /^Invalid where|\(at position \d+, /.test(error.message);
}

/** A text area, so that a long condition wraps. Enter submits its form, unless a suggestion is chosen. */
export function FilterEditor({ value, fields, error, valuesOf, onChange }: Props): JSX.Element {
  const id = useId();
  const area = useRef<HTMLTextAreaElement>(null);
  /** Where suggestions are made. They are hidden without it. */
  const [caret, setCaret] = useState<number>();
  const [chosen, setChosen] = useState(-1);
  const suggestAt = (position: number | undefined): void => {
    setCaret(position);
    setChosen(-1);
  };

  const slot = caret === undefined ? undefined : slotAt(value, caret, fields);
  const field = slot?.need.kind === "value" ? slot.need.field.name : undefined;
  const values = useLoad(async (signal) => (field === undefined ? undefined : valuesOf?.(field, signal)), [field]);
  const suggestions = slot ? suggestionsFor(slot, fields, (!values.isLoading && values.value) || []) : [];
  const choice = suggestions[chosen];
  useLayoutEffect(
    () => void document.getElementById(`${id}-${chosen}`)?.scrollIntoView({ block: "nearest" }),
    [chosen],
  );

  const accept = (suggestion: Suggestion): void => {
    const result = accepted(value, slot!, suggestion);
    area.current!.value = result.where;
    area.current!.setSelectionRange(result.caret, result.caret);
    onChange(result.where);
    suggestAt(result.caret);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const { key } = event;
    if (event.isComposing) return;
    if (["Escape", "ArrowLeft", "ArrowRight", "Home", "End"].includes(key)) return suggestAt(undefined);
    if (choice && (key === "Enter" || (key === "Tab" && !event.shiftKey))) accept(choice);
    else if (key === "Enter") {
      suggestAt(undefined);
      area.current!.form?.requestSubmit();
    } else if (key === "ArrowDown" && !slot) suggestAt(area.current!.selectionStart);
    else if (key === "ArrowDown" && suggestions.length > 0) setChosen((chosen + 1) % suggestions.length);
    else if (key === "ArrowUp" && suggestions.length > 0) setChosen((chosen > 0 ? chosen : suggestions.length) - 1);
    else return;
    event.preventDefault();
  };

  const isWrong = isFilterError(error);
  return (
    <div class="filter">
      <div class="with-icon">
        <Icon name="filter" />
        <textarea
          ref={area}
          rows={1}
          value={value}
          placeholder="Filter, in SQL"
          autocapitalize="off"
          autocomplete="off"
          spellcheck={false}
          enterkeyhint="search"
          aria-label="Filter"
          aria-autocomplete="list"
          aria-haspopup="listbox"
          aria-controls={`${id}-list`}
          aria-activedescendant={choice && `${id}-${chosen}`}
          aria-invalid={isWrong}
          aria-describedby={isWrong ? `${id}-error` : undefined}
          onInput={({ currentTarget }) => {
            onChange(currentTarget.value);
            suggestAt(currentTarget.selectionStart);
          }}
          onFocus={() => value === "" && suggestAt(0)}
          onClick={({ currentTarget }) => suggestAt(currentTarget.selectionStart)}
          onBlur={() => suggestAt(undefined)}
          onKeyDown={onKeyDown}
        />
        <SuggestionList id={id} suggestions={suggestions} chosen={chosen} onAccept={accept} />
      </div>
      <span class="unseen" role="status">
        {suggestions.length > 0 && `${countText(suggestions.length, "suggestion")}; choose with the arrow keys`}
      </span>
      {isWrong && (
        <p id={`${id}-error`} class="field-error" role="alert">
          {sentence(messageOf(error))}
        </p>
      )}
    </div>
  );
}

interface ListProps {
  readonly id: string;
  readonly suggestions: readonly Suggestion[];
  readonly chosen: number;
  onAccept(suggestion: Suggestion): void;
}

function SuggestionList({ id, suggestions, chosen, onAccept }: ListProps): JSX.Element {
  const keepFocus = (event: Event): void => event.preventDefault();
  return (
    <ul
      id={`${id}-list`}
      class="suggestions"
      role="listbox"
      aria-label="Suggestions"
      tabIndex={-1}
      hidden={suggestions.length === 0}
      onMouseDown={keepFocus}
    >
      {suggestions.map((suggestion, position) => (
        <li
          id={`${id}-${position}`}
          role="option"
          aria-selected={position === chosen}
          onClick={() => onAccept(suggestion)}
        >
          <code>{suggestion.sql}</code> <span>{suggestion.note}</span>
        </li>
      ))}
    </ul>
  );
}
