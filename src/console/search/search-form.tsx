import type { JSX } from "preact";
import type { QueryMode } from "../../engine/operations.js";
import { FilterEditor } from "../filter/filter-editor.js";
import { filterKnowledge, type KnownIndex } from "../indexes/known-index.js";
import { useDraft } from "../loading/use-draft.js";
import { Form } from "../parts/controls.js";
import { Icon } from "../parts/icons.js";
import type { LinkParams } from "../routing/links.js";
import type { Search } from "./search.js";

interface Props {
  readonly index: KnownIndex;
  readonly search: Search;
  readonly error: unknown;
  onSearch(changes: LinkParams): void;
}

const MODE_LABELS: Readonly<Record<QueryMode, string>> = { hybrid: "Hybrid", vector: "Meaning", keyword: "Keywords" };

function placeholderFor({ status, modes }: KnownIndex): string {
  if (status.model !== undefined) return "Describe what you are looking for";
  return `${modes.length > 0 ? "Keywords, or a" : "A"} vector of ${status.dimension} numbers: [0.1, -0.4, …]`;
}

export function SearchForm({ index, search, error, onSearch }: Props): JSX.Element {
  const [text, setText] = useDraft(search.text);
  const [where, setWhere] = useDraft(search.where);
  const submit = (changes?: LinkParams): void =>
    onSearch({ q: text.trim(), where: where.trim(), ...(text.trim() && { like: undefined }), ...changes });
  return (
    <Form label="Search" class="search-form" onSubmit={submit}>
      <div class="with-icon query">
        <Icon name="search" />
        <input
          type="search"
          aria-label="Query"
          placeholder={placeholderFor(index)}
          autocomplete="off"
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
      </div>
      <FilterEditor {...filterKnowledge(index)} value={where} error={error} onChange={setWhere} />
      <div class="search-options">
        {index.modes.length > 1 && (
          <div class="segments" role="radiogroup" aria-label="Mode">
            {index.modes.map((mode, position) => (
              <label>
                <input
                  type="radio"
                  name="mode"
                  checked={mode === search.mode}
                  onChange={() => submit({ mode: position > 0 ? mode : undefined })}
                />
                {MODE_LABELS[mode]}
              </label>
            ))}
          </div>
        )}
        {index.textField !== undefined && (
          <label class="check">
            <input
              type="checkbox"
              checked={search.rerank}
              onChange={() => submit({ rerank: search.rerank ? undefined : 1 })}
            />
            Rerank
          </label>
        )}
      </div>
      <button type="submit" class="primary">
        Search
      </button>
    </Form>
  );
}
