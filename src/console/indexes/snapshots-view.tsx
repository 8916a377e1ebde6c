import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { SnapshotInfo } from "../../vectors/history/snapshots.js";
import { numberText, timeText } from "../format.js";
import { useAction } from "../loading/use-action.js";
import { useLoad } from "../loading/use-load.js";
import { ActionButton, Form, NameField } from "../parts/controls.js";
import { type Column, DataTable } from "../parts/data.js";
import { Card } from "../parts/page.js";
import { afterOf, pageOf, Pager } from "../parts/paging.js";
import { Badges, Empty, Failure, Loaded } from "../parts/states.js";
import { indexLink } from "../routing/links.js";
import { serac } from "../serac.js";
import type { IndexViewProps } from "./known-index.js";

export function SnapshotsView({ index: { name }, params }: IndexViewProps): JSX.Element {
  const load = useLoad((signal) => serac.snapshots(name, { signal }), []);
  const after = afterOf(params);
  const { items, next } = pageOf(load.value?.snapshots.toReversed() ?? [], after);
  const [tag, setTag] = useState("");
  const action = useAction();
  const createTag = async (): Promise<void> => {
    await serac.createTag({ ...name, tag: tag.trim() });
    setTag("");
    load.reload();
  };
  const columns: readonly Column<SnapshotInfo>[] = [
    { heading: "Time", cell: ({ timestamp }) => timeText(timestamp) },
    { heading: "Snapshot", cell: ({ id }) => <code>{id}</code> },
    { heading: "Operation", cell: ({ operation }) => operation },
    { heading: "Tags", cell: ({ tags }) => <Badges labels={tags} /> },
    { heading: "Rows", kind: "number", cell: ({ rows }) => (rows === undefined ? "" : numberText(rows)) },
    {
      heading: "Actions",
      kind: "actions",
      cell: ({ id }) => <a href={indexLink(name, "", { asOf: id })}>Search as of this</a>,
    },
  ];
  return (
    <>
      <Loaded load={load}>
        {() =>
          items.length > 0 ? (
            <DataTable label="Snapshots" rows={items} columns={columns} />
          ) : (
            <Empty title="No snapshots yet">Each flush makes one, within a minute of a write.</Empty>
          )
        }
      </Loaded>
      <Pager after={after} next={next} />
      <Card title="Keep the present state">
        <p class="muted">
          A snapshot expires some time after it is replaced. One with a tag stays, and can always be searched.
        </p>
        <Form label="New tag" class="row" onSubmit={() => action.run(createTag)}>
          <NameField label="Tag" value={tag} placeholder="before-cleanup" required onChange={setTag} />
          <ActionButton action={action}>Tag a snapshot</ActionButton>
        </Form>
        <Failure error={action.error} />
      </Card>
    </>
  );
}
