import type { JSX } from "preact";
import { quote } from "../../base/errors.js";
import type { ObjectSummary } from "../../engine/browse-operations.js";
import { sizeText } from "../../base/size-text.js";
import { timeText } from "../format.js";
import { useAction } from "../loading/use-action.js";
import { useDraft } from "../loading/use-draft.js";
import { useLoad, useReloadOn } from "../loading/use-load.js";
import { ActionButton, Form, NameField } from "../parts/controls.js";
import { ObjectLink } from "../parts/object-link.js";
import { type Column, DataTable } from "../parts/data.js";
import { afterOf, PAGE_SIZE, Pager } from "../parts/paging.js";
import { Empty, Failure, Loaded } from "../parts/states.js";
import { changedLink, storedObjectOf } from "../routing/links.js";
import { navigate } from "../routing/navigation.js";
import { serac } from "../serac.js";
import { StateOfFile } from "./file-state.js";
import { uploadsTo } from "./uploads.js";

export type Problem = "failed" | "skipped";
/** The lists of problems tell no size or time. */
type Listed = Pick<ObjectSummary, "key"> & Partial<ObjectSummary>;

interface Props {
  readonly bucket: string;
  /** Lists only the objects in this state. */
  readonly problem?: Problem;
  readonly params: URLSearchParams;
  /** Changes with each look at the bucket, since equal counts do not mean the same objects. */
  readonly revision: unknown;
  onChange(): void;
}

const SIZE_AND_TIME: readonly Column<Listed>[] = [
  { heading: "Size", kind: "number", cell: ({ size = 0 }) => sizeText(size) },
  { heading: "Modified", kind: "number", cell: ({ modified = "" }) => timeText(modified) },
];

export function ObjectList({ bucket, problem, params, revision, onChange }: Props): JSX.Element {
  const after = afterOf(params);
  const prefix = params.get("prefix") ?? "";
  const page = useLoad<{ objects: readonly Listed[]; next?: string }>(
    (signal) => {
      const request = { bucket, after, limit: PAGE_SIZE };
      if (!problem) return serac.listObjects({ ...request, prefix: prefix || undefined }, { signal });
      return serac[problem === "failed" ? "listFailed" : "listSkipped"](request, { signal });
    },
    [after, prefix],
  );
  useReloadOn(page, revision);

  const action = useAction();
  const changed = (): void => {
    page.reload();
    onChange();
  };
  const retry = async (key?: string): Promise<void> => {
    await serac.retry({ bucket, keys: key === undefined ? undefined : [key] });
    uploadsTo(bucket).retried(key);
    changed();
  };
  const remove = async (key: string): Promise<void> => {
    if (!confirm(`Delete ${quote(key)}, and its chunks?`)) return;
    await serac.deleteObject({ bucket, key });
    uploadsTo(bucket).forget((upload) => upload.key === key);
    changed();
  };
  const buttons = ({ key, state, reason }: Listed): JSX.Element => (
    <>
      {state !== "indexed" && reason !== undefined && (
        <ActionButton action={action} work={() => retry(key)} class="small" aria-label={`Retry ${key}`}>
          Retry
        </ActionButton>
      )}
      <ActionButton action={action} work={() => remove(key)} class="small quiet" aria-label={`Delete ${key}`}>
        Delete
      </ActionButton>
    </>
  );
  const columns: readonly Column<Listed>[] = [
    { heading: "Object", cell: ({ key }) => <ObjectLink object={storedObjectOf(bucket, key)}>{key}</ObjectLink> },
    { heading: "State", cell: ({ key, ...status }) => <StateOfFile {...status} /> },
    ...(problem ? [] : SIZE_AND_TIME),
    { heading: "Actions", kind: "actions", cell: buttons },
  ];

  return (
    <>
      {!problem && (prefix !== "" || after !== undefined || page.value?.next !== undefined) && (
        <PrefixForm prefix={prefix} />
      )}
      <Failure error={action.error} />
      <Loaded load={page}>
        {({ objects, next }) => (
          <>
            {problem === "failed" && objects.length > 0 && (
              <div class="actions">
                <ActionButton action={action} work={() => retry()} class="primary">
                  Retry all failed
                </ActionButton>
              </div>
            )}
            {objects.length > 0 ? (
              <DataTable label="Objects" rows={objects} columns={columns} keyOf={({ key }) => key} />
            ) : (
              <Empty
                title={problem ? `No ${problem} objects` : prefix ? "No key begins with that" : "No objects yet"}
              />
            )}
            <Pager after={after} next={next} />
          </>
        )}
      </Loaded>
    </>
  );
}

function PrefixForm({ prefix }: { readonly prefix: string }): JSX.Element {
  const [draft, setDraft] = useDraft(prefix);
  return (
    <Form label="Find objects" class="row" onSubmit={() => navigate(changedLink({ prefix: draft, after: undefined }))}>
      <NameField label="Key begins with" value={draft} onChange={setDraft} />
      <button type="submit">Find</button>
    </Form>
  );
}
