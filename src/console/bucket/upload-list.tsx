import type { JSX } from "preact";
import { sizeText } from "../../base/size-text.js";
import { countText, numberText } from "../format.js";
import { useShared } from "../loading/shared.js";
import { Bar, type Column, DataTable } from "../parts/data.js";
import { Card } from "../parts/page.js";
import { StateOfFile, STATES } from "./file-state.js";
import { isUnderWay, type Upload, type Uploads } from "./uploads.js";

const MOST_SHOWN = 50;

const COLUMNS: readonly Column<Upload>[] = [
  { heading: "File", cell: ({ key }) => key },
  { heading: "State", cell: ({ progress }) => <StateOfFile {...progress} /> },
  { heading: "Size", kind: "number", cell: ({ file }) => sizeText(file.size) },
];

export function UploadList({ uploads }: { readonly uploads: Uploads }): JSX.Element | null {
  const all = useShared(uploads.list);
  if (all.length === 0) return null;

  const inState = (state: string): Upload[] => all.filter(({ progress }) => progress.state === state);
  const groups = Object.entries(STATES).map(([state, [label]]) => ({ label, members: inState(state) }));
  const tally = groups.flatMap(({ label, members }) =>
    members.length > 0 ? `${numberText(members.length)} ${label.toLowerCase()}` : [],
  );
  // Of many, those that need the user or are moving come first.
  const shown = all.length > MOST_SHOWN ? groups.flatMap(({ members }) => members).slice(0, MOST_SHOWN) : all;
  const left = all.filter(isUnderWay).length;
  const unsent = inState("unsent");

  const button = (label: string, onClick: () => void): JSX.Element => (
    <button type="button" onClick={onClick}>
      {label}
    </button>
  );
  const actions = (
    <>
      {unsent.length > 0 && button("Upload again", () => uploads.add(unsent))}
      {inState("waiting").length > 0 &&
        button("Cancel the rest", () => uploads.forget(({ progress }) => progress.state === "waiting"))}
      {left < all.length && button("Clear finished", () => uploads.forget((upload) => !isUnderWay(upload)))}
    </>
  );
  return (
    <Card title="Uploads" actions={actions}>
      <div class="stack tight">
        <p role="status" aria-busy={left > 0} class="tally">
          {countText(all.length, "file")}: {tally.join(", ")}
        </p>
        <Bar share={1 - left / all.length} />
      </div>
      <div class="short">
        <DataTable label="Uploaded files" rows={shown} columns={COLUMNS} keyOf={({ key }) => key} />
      </div>
      {shown.length < all.length && <p class="muted">And {numberText(all.length - shown.length)} more.</p>}
    </Card>
  );
}
