import type { JSX } from "preact";
import { useLoad } from "../loading/use-load.js";
import { Card, Page } from "../parts/page.js";
import { afterOf, PAGE_SIZE, pageOf, Pager } from "../parts/paging.js";
import { Loaded } from "../parts/states.js";
import { consoleLink } from "../routing/links.js";
import { serac } from "../serac.js";
import { BucketList, IndexList, TableList } from "./lists.js";
import { NewBucketForm } from "./new-bucket-form.js";

interface Props {
  /** Lists only what is in it. */
  readonly bucket?: string;
  readonly params: URLSearchParams;
}

export function BucketsPage({ params }: Props): JSX.Element {
  const after = afterOf(params);
  const page = useLoad((signal) => serac.listBuckets({ after, limit: PAGE_SIZE }, { signal }), [after]);
  return (
    <Page
      title="Buckets"
      summary="Files, in S3's buckets. Under an embedding policy each becomes searchable by itself."
    >
      <Card title="New bucket">
        <NewBucketForm />
      </Card>
      <Loaded load={page}>
        {({ buckets, next }) => (
          <>
            <BucketList buckets={buckets} />
            <Pager after={after} next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function IndexesPage({ bucket, params }: Props): JSX.Element {
  const after = afterOf(params);
  const page = useLoad((signal) => serac.listIndexes({ bucket, after, limit: PAGE_SIZE }, { signal }), [after]);
  const trail = bucket ? ([["Indexes", consoleLink(["indexes"])]] as const) : [];
  return (
    <Page
      title={bucket ?? "Indexes"}
      trail={trail}
      summary="Rows that are searched by meaning, by keywords and by an SQL condition."
    >
      <Loaded load={page}>
        {({ indexes, next }) => (
          <>
            <IndexList indexes={indexes} />
            <Pager after={after} next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function TablesPage({ bucket, params }: Props): JSX.Element {
  const after = afterOf(params);
  const all = useLoad(
    (signal) => (bucket ? serac.listBucketTables({ bucket }, { signal }) : serac.listTables({}, { signal })),
    [],
  );
  const { items, next } = pageOf(all.value?.tables ?? [], after);
  const trail = bucket ? ([["Tables", consoleLink(["tables"])]] as const) : [];
  return (
    <Page title={bucket ?? "Tables"} trail={trail} summary="Iceberg tables in this server's catalog.">
      <Loaded load={all}>{() => <TableList tables={items} />}</Loaded>
      <Pager after={after} next={next} />
    </Page>
  );
}
