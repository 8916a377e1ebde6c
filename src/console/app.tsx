import type { JSX } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { BucketPage } from "./bucket/bucket-page.js";
import { IndexPage } from "./indexes/index-page.js";
import { useShared } from "./loading/shared.js";
import { Logo } from "./parts/icons.js";
import { Page, Tabs } from "./parts/page.js";
import { Empty, Failure } from "./parts/states.js";
import { consoleLink } from "./routing/links.js";
import { type Address, useAddress } from "./routing/navigation.js";
import { needsKey, session, signOut } from "./session.js";
import { SignInPage } from "./sign-in.js";
import { StoreStoragePage } from "./storage/store-storage.js";
import { BucketsPage, IndexesPage, TablesPage } from "./store/list-pages.js";
import { Overview } from "./store/overview.js";
import { TablePage } from "./tables/table-page.js";

const SECTIONS = { "": "Overview", buckets: "Buckets", indexes: "Indexes", tables: "Tables", storage: "Storage" };

export function App(): JSX.Element {
  const address = useAddress();
  const isLockedOut = useShared(needsKey);
  const main = useRef<HTMLElement>(null);
  const path = address.path.join("/");
  // A view lasts from one of its tabs to the next. A bucket has one name before the tab, and an index or a table two.
  const subject = address.path.slice(0, address.path[0] === "buckets" ? 2 : 3).join("/");
  const shownPath = useRef(path);
  const focusMain = (): void => main.current?.focus({ preventScroll: true });

  // As after a page load, reading begins anew; but a view that has placed the focus, or a tab that has it, keeps it.
  useLayoutEffect(() => {
    if (shownPath.current !== path && !main.current?.contains(document.activeElement)) focusMain();
    shownPath.current = path;
  }, [path]);

  return (
    <>
      <header class="masthead">
        <button type="button" class="skip" onClick={focusMain}>
          Skip to the content
        </button>
        <a class="brand" href={consoleLink([])}>
          <Logo /> Serac
        </a>
        {!isLockedOut && (
          <Tabs
            label="Sections"
            names={SECTIONS}
            current={address.path[0] ?? ""}
            linkTo={(name) => consoleLink([name])}
          />
        )}
        {session && (
          <div class="account actions">
            <span class="muted">{session.name}</span>
            <button type="button" onClick={signOut}>
              Sign out
            </button>
          </div>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        {isLockedOut ? <SignInPage /> : <View key={subject} {...address} />}
      </main>
    </>
  );
}

function View({ path, params }: Address): JSX.Element {
  const [error, reset] = useErrorBoundary();
  if (error) return <Failure error={error} onRetry={reset} />;

  const [section, bucket, name, tab] = path;
  if (section === undefined) return <Overview />;
  if (section === "storage" && !bucket) return <StoreStoragePage params={params} />;
  if (section === "buckets" && !bucket) return <BucketsPage params={params} />;
  if (section === "indexes" && !name) return <IndexesPage bucket={bucket} params={params} />;
  if (section === "tables" && !name) return <TablesPage bucket={bucket} params={params} />;
  if (section === "buckets" && bucket) return <BucketPage bucket={bucket} tab={name} params={params} />;
  if (section === "indexes" && bucket && name)
    return <IndexPage name={{ bucket, index: name }} tab={tab} params={params} />;
  if (section === "tables" && bucket && name)
    return <TablePage name={{ bucket, table: name }} tab={tab} params={params} />;
  return (
    <Page title="Not found">
      <Empty title="The console has no such page">
        <a href={consoleLink([])}>Go to the overview</a>
      </Empty>
    </Page>
  );
}
