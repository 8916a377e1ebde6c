import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { unless } from "../../base/errors.js";
import type { BucketStatus } from "../../engine/policies/operations.js";
import type { EmbeddingPolicy } from "../../objects/policy-record.js";
import { countText, numberText } from "../format.js";
import { useShared } from "../loading/shared.js";
import { useAction } from "../loading/use-action.js";
import { useLoad, useRefresh, useReloadOn } from "../loading/use-load.js";
import { ActionButton, Form } from "../parts/controls.js";
import { Card, Page, Tabs } from "../parts/page.js";
import { Failure, Loaded, Warnings } from "../parts/states.js";
import { bucketLink, consoleLink, indexLink } from "../routing/links.js";
import { serac } from "../serac.js";
import { IndexNameLink } from "../store/lists.js";
import { DropZone } from "./drop-zone.js";
import { ObjectList } from "./object-list.js";
import { DEFAULT_POLICY_CHOICES, PolicyFields, policyOf } from "./policy-fields.js";
import { UploadList } from "./upload-list.js";
import { isUnderWay, uploadsTo } from "./uploads.js";

interface Props {
  readonly bucket: string;
  readonly tab?: string;
  readonly params: URLSearchParams;
}

const BUSY_REFRESH_MS = 700;
/** Other clients write to the bucket too. */
const IDLE_REFRESH_MS = 5000;

async function loadBucket(
  bucket: string,
  signal: AbortSignal,
): Promise<{ policy?: EmbeddingPolicy; status?: BucketStatus }> {
  const policy = await serac.getEmbeddingPolicy({ bucket }, { signal }).catch(unless("not_found"));
  if (!policy) {
    // It fails if the bucket itself is missing.
    await serac.listObjects({ bucket, limit: 1 }, { signal });
    return {};
  }
  // The counts would tell a key with labels or a filter of objects that it cannot see.
  const status = await serac.bucketStatus({ bucket }, { signal }).catch(unless("forbidden"));
  return { policy, status: status && "counts" in status ? status : undefined };
}

export function BucketPage({ bucket, tab, params }: Props): JSX.Element {
  const load = useLoad((signal) => loadBucket(bucket, signal), []);
  const { policy, status } = load.value ?? {};
  const uploads = uploadsTo(bucket);
  const uploaded = useShared(uploads.list);
  const isUploading = uploaded.some(isUnderWay);
  useRefresh(load, isUploading || status?.state === "pending" ? BUSY_REFRESH_MS : policy && IDLE_REFRESH_MS);
  useReloadOn(load, isUploading || uploaded);

  const problem = policy && (tab === "failed" || tab === "skipped") ? tab : undefined;
  const index = policy && { bucket: policy.vectorBucket, index: policy.index };
  const summary = index && (
    <>
      Searchable in <IndexNameLink {...index} />, by {policy.model}, in chunks of {countText(policy.chunkSize, "token")}
      .
    </>
  );
  const actions = index && (
    <>
      <a class="button" href={indexLink(index)}>
        Search
      </a>
      <a class={status?.counts.indexed ? "button primary" : "button"} href={indexLink(index, "ask")}>
        Ask a question
      </a>
    </>
  );
  return (
    <Page title={bucket} trail={[["Buckets", consoleLink(["buckets"])]]} summary={summary} actions={actions}>
      <Loaded load={load}>
        {() => (
          <>
            {!policy && <MakeSearchable bucket={bucket} onDone={load.reload} />}
            <DropZone uploads={uploads} />
            <UploadList uploads={uploads} />
            {status && <Counts bucket={bucket} status={status} tab={problem ?? ""} />}
            <ObjectList
              key={problem}
              bucket={bucket}
              problem={problem}
              params={params}
              revision={load.value}
              onChange={load.reload}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Counts({
  bucket,
  status,
  tab,
}: {
  readonly bucket: string;
  readonly status: BucketStatus;
  readonly tab: string;
}): JSX.Element {
  const { indexed, pending, failed, skipped } = status.counts;
  const names = {
    "": "Objects",
    failed: `Failed (${numberText(failed)})`,
    skipped: `Skipped (${numberText(skipped)})`,
  };
  const rebuilding =
    status.rebuild && `a new index is being built; until then, searches use ${status.rebuild.serving.model}`;
  return (
    <>
      <Warnings warnings={[status.reason ?? [], rebuilding ?? []].flat()} />
      <div class="tab-row">
        <Tabs label="Objects by state" names={names} current={tab} linkTo={(name) => bucketLink(bucket, name)} />
        <p class="muted">
          {numberText(indexed)} searchable, {numberText(pending)} pending
        </p>
      </div>
    </>
  );
}

function MakeSearchable({ bucket, onDone }: { readonly bucket: string; onDone(): void }): JSX.Element {
  const [choices, setChoices] = useState(DEFAULT_POLICY_CHOICES);
  const action = useAction();
  const setPolicy = async (): Promise<void> => {
    await serac.setEmbeddingPolicy(policyOf(bucket, choices));
    onDone();
  };
  return (
    <Card title="This bucket is not searchable">
      <Form label="Embedding policy" class="stack tight" onSubmit={() => action.run(setPolicy)}>
        <p class="muted">Under an embedding policy, all that it holds is indexed, and so is each new object.</p>
        <PolicyFields bucket={bucket} choices={choices} onChange={setChoices} />
        <div class="actions">
          <ActionButton action={action} class="primary">
            Make it searchable
          </ActionButton>
        </div>
        <Failure error={action.error} />
      </Form>
    </Card>
  );
}
