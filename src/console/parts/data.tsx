import type { ComponentChildren, JSX } from "preact";

export interface Column<Row> {
  readonly heading: string;
  readonly kind?: "number" | "actions";
  cell(row: Row): ComponentChildren;
}

interface DataTableProps<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  readonly columns: readonly Column<Row>[];
  /** Needed if rows come and go while the user is in them. */
  keyOf?(row: Row): string;
}

/** On a phone each row becomes a block, and its cells are labelled by `data-heading`. */
export function DataTable<Row>({ label, rows, columns, keyOf }: DataTableProps<Row>): JSX.Element {
  return (
    <div class="table" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(({ heading, kind }) => (
              <th scope="col" class={kind}>
                <span class={kind === "actions" ? "unseen" : undefined}>{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, position) => (
            <tr key={keyOf?.(row) ?? position}>
              {columns.map(({ heading, kind, cell }) => (
                <td class={kind} data-heading={heading}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export type Fact = readonly [name: string, value: ComponentChildren];

/** Facts whose value is undefined are left out. */
export function Facts({
  facts,
  look = "facts",
}: {
  readonly facts: readonly Fact[];
  readonly look?: "facts" | "figures" | "chips";
}): JSX.Element {
  return (
    <dl class={look}>
      {facts
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** A picture of a number that is also given as text. `share` is from 0 to 1. */
export function Bar({ share }: { readonly share: number }): JSX.Element {
  return (
    <span class="bar" aria-hidden="true">
      {share > 0 && <span style={{ width: `${100 * share}%` }} />}
    </span>
  );
}
