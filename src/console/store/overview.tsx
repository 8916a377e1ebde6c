import type { ComponentChildren, JSX } from "preact";
import { unless } from "../../base/errors.js";
import { useLoad } from "../loading/use-load.js";
import { Card, Page } from "../parts/page.js";
import { Loaded } from "../parts/states.js";
import { consoleLink } from "../routing/links.js";
import { serac } from "../serac.js";
import { BucketList, IndexList, TableList } from "./lists.js";
import { NewBucketForm } from "./new-bucket-form.js";

const limit = 8;

export function Overview(): JSX.Element {
  const lists = useLoad(
    (signal) =>
      Promise.all([
        serac.listIndexes({ limit }, { signal }),
        serac.listBuckets({ limit }, { signal }),
        // A key with labels or a filter reads no table.
        serac
          .listTables({}, { signal })
          .catch(unless("forbidden"))
          .then((reply) => reply ?? { tables: [] }),
      ]),
    [],
  );
  const [indexes, buckets, tables] = lists.value ?? [];
  if (indexes?.indexes.length === 0 && buckets?.buckets.length === 0 && tables?.tables.length === 0)
    return <FirstRun />;

  const newBucket = (
    <a class="button primary" href={consoleLink(["buckets"])}>
      Add documents
    </a>
  );
  return (
    <Page title="Overview" summary="What this store holds." actions={newBucket}>
      <Loaded load={lists}>
        {([{ indexes, next: moreIndexes }, { buckets, next: moreBuckets }, { tables }]) => (
          <>
            <Section title="Indexes" hasMore={moreIndexes !== undefined}>
              <IndexList indexes={indexes} />
            </Section>
            <Section title="Buckets" hasMore={moreBuckets !== undefined}>
              <BucketList buckets={buckets} />
            </Section>
            <Section title="Tables" hasMore={tables.length > limit}>
              <TableList tables={tables.slice(0, limit)} />
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Section({
  title,
  hasMore,
  children,
}: {
  readonly title: string;
  readonly hasMore: boolean;
  readonly children: ComponentChildren;
}): JSX.Element {
  const section = title.toLowerCase();
  return (
    <Card title={title} actions={hasMore && <a href={consoleLink([section])}>All {section}</a>}>
      {children}
    </Card>
  );
}

function FirstRun(): JSX.Element {
  return (
    <div class="first-run stack">
      <Page
        title="Ask your documents"
        summary="This store is empty. Three steps lead from a folder of files to an answer with citations."
      >
        <ol class="steps">
          <li>
            <h2>Make a bucket</h2>
            <p class="muted">It holds your files, and keeps an index in step with them.</p>
            <NewBucketForm suggested="documents" />
          </li>
          <li>
            <h2>Drop files into it</h2>
            <p class="muted">PDF, DOCX, HTML, Markdown, text and code become searchable by themselves.</p>
          </li>
          <li>
            <h2>Search, or ask</h2>
            <p class="muted">Each citation leads to its place in the source.</p>
          </li>
        </ol>
        <p class="muted">
          For rows in CSV, JSON or Parquet, run{" "}
          <code class="command">serac ingest rows.csv --index demo/rows --endpoint {location.origin}</code>
        </p>
      </Page>
    </div>
  );
}
