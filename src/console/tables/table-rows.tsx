import type { JSX } from "preact";
import type { JsonObject } from "../../base/json.js";
import type { ScanTableReply, TableRequest } from "../../engine/lakehouse/tables/requests.js";
import type { Field } from "../filter/conditions.js";
import { FilterEditor, isFilterError } from "../filter/filter-editor.js";
import { countText, shortened, valueText } from "../format.js";
import { AsOfNotice } from "../indexes/as-of-notice.js";
import { useDraft } from "../loading/use-draft.js";
import { usePages } from "../loading/use-pages.js";
import { Form } from "../parts/controls.js";
import { type Column, DataTable } from "../parts/data.js";
import { MoreButton, PAGE_SIZE } from "../parts/paging.js";
import { Empty, Loaded } from "../parts/states.js";
import { changedLink } from "../routing/links.js";
import { navigate } from "../routing/navigation.js";
import { serac } from "../serac.js";

interface Props {
  readonly name: TableRequest;
  readonly fields: readonly Field[];
  readonly params: URLSearchParams;
}

const CELL_CHARACTERS = 300;

function columnOf(name: string): Column<JsonObject> {
  const cell = (row: JsonObject): JSX.Element | string => {
    const value = Object.hasOwn(row, name) ? row[name]! : null;
    return value === null ? <i class="muted">null</i> : shortened(valueText(value), CELL_CHARACTERS);
  };
  return { heading: name, cell };
}

export function TableRows({ name, fields, params }: Props): JSX.Element {
  const where = params.get("where") ?? "";
  const asOf = params.get("asOf") ?? undefined;
  const [draft, setDraft] = useDraft(where);
  const { first, all, more } = usePages<ScanTableReply>(
    (before, signal) =>
      serac.scanTable(
        { ...name, where: where || undefined, asOf, limit: PAGE_SIZE, cursor: before?.nextCursor },
        { signal },
      ),
    ({ nextCursor }) => nextCursor !== undefined,
    [params],
  );
  const rows = all.flatMap((page) => page.rows);
  const apply = (): void => (draft.trim() === where ? first.reload() : navigate(changedLink({ where: draft.trim() })));
  return (
    <>
      <Form label="Filter rows" class="row top" onSubmit={apply}>
        <FilterEditor value={draft} fields={fields} error={first.error} onChange={setDraft} />
        <button type="submit">Apply</button>
      </Form>
      <AsOfNotice asOf={asOf} />
      {!isFilterError(first.error) && (
        <Loaded load={first}>
          {({ columns }) => (
            <>
              <p class="muted" role="status">
                {more.exists && "The first "}
                {countText(rows.length, "row")}
              </p>
              {rows.length > 0 ? (
                <DataTable label="Rows" rows={rows} columns={columns.map(columnOf)} />
              ) : (
                <Empty title={where ? "No row passes the filter" : "No rows"} />
              )}
              <MoreButton more={more} label="More rows" />
            </>
          )}
        </Loaded>
      )}
    </>
  );
}
