import type { JSX } from "preact";
import type { IndexName } from "../../vectors/root.js";
import { AskView } from "../ask/ask-view.js";
import { countText } from "../format.js";
import { useLoad, useRefresh, useReloadOn } from "../loading/use-load.js";
import { Page, Tabs } from "../parts/page.js";
import { Loaded } from "../parts/states.js";
import { consoleLink, indexLink } from "../routing/links.js";
import { SearchView } from "../search/search-view.js";
import { IndexStorage } from "../storage/index-storage.js";
import { DetailsView } from "./details-view.js";
import { type IndexViewProps, loadIndex } from "./known-index.js";
import { SnapshotsView } from "./snapshots-view.js";
import { SourceView } from "./source-view.js";

interface Props {
  readonly name: IndexName;
  readonly tab?: string;
  readonly params: URLSearchParams;
}

const REFRESH_MS = 2000;
const TABS = { "": "Search", ask: "Ask", snapshots: "Snapshots", storage: "Storage", details: "Details" };
const VIEWS = new Map<string, (props: IndexViewProps) => JSX.Element>([
  ["ask", AskView],
  ["snapshots", SnapshotsView],
  ["storage", IndexStorage],
  ["details", DetailsView],
  ["source", SourceView],
]);

export function IndexPage({ name, tab = "", params }: Props): JSX.Element {
  const load = useLoad((signal) => loadIndex(name, signal), []);
  const { status } = load.value ?? {};
  useReloadOn(load, params);
  // It waits for the first rows, and for a server that is away.
  useRefresh(load, status?.rows === 0 || load.error ? REFRESH_MS : undefined);
  const View = VIEWS.get(tab) ?? SearchView;
  const trail = [
    ["Indexes", consoleLink(["indexes"])],
    [name.bucket, consoleLink(["indexes", name.bucket])],
  ] as const;
  // A search and a question are about the same rows.
  const selection = { where: params.get("where") ?? "", asOf: params.get("asOf") ?? "" };
  const linkTo = (to: string): string => indexLink(name, to, to === "" || to === "ask" ? selection : {});
  return (
    <Page title={name.index} trail={trail}>
      <div class="tab-row">
        <Tabs label="Views of the index" names={TABS} current={tab} linkTo={linkTo} />
        {status && (
          <p class="muted">
            {countText(status.rows, "row")} · {status.model ?? countText(status.dimension, "dimension")}
          </p>
        )}
      </div>
      <Loaded load={load}>{(index) => <View index={index} params={params} />}</Loaded>
    </Page>
  );
}
