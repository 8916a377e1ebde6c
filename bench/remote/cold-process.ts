// A fresh process, which answers each of a few queries with nothing cached, and says when each step began and ended.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { VectorFile } from "../../dist/bench/data/dataset.js";
import { readRows } from "../../dist/bench/data/vector-file.js";
import { loadLance, openLanceTable } from "../../dist/bench/peers/lance.js";
import { NAME, openNode } from "../node.js";
import { TOP_K } from "../suite.js";
import { BUCKET } from "./bucket.js";
import { type LanceSetting, lanceSearch } from "./lance-table.js";
import { seracSearch } from "./serac-index.js";
import { type Span, spanOf } from "./traffic.js";
import { IMPOSSIBLE_FILTER, type Question, type Search } from "./workload.js";

export type ColdEngine =
  | { readonly name: "serac"; readonly prefix: string; readonly effort: number; readonly defersProbe: boolean }
  | { readonly name: "lancedb"; readonly prefix: string; readonly setting: LanceSetting; readonly peerFolder: string };

export interface ColdJob {
  readonly engine: ColdEngine;
  readonly question: Question;
  readonly endpoint: string;
  readonly scratch: string;
  readonly queries: VectorFile;
  /** The first is timed from before the engine is opened, and the others once the index is open. */
  readonly queryNumbers: readonly number[];
}

interface Client {
  /** Does what of opening the index the first query would otherwise do. */
  openIndex(vector: Float32Array): Promise<unknown>;
  readonly search: Search;
  close(): unknown;
}

/** Loads the engine's libraries, which is not timed. */
async function openerOf({ engine, question, endpoint, scratch }: ColdJob): Promise<() => Promise<Client>> {
  const location = `s3://${BUCKET}/${engine.prefix}`;
  if (engine.name === "lancedb") {
    const { lance } = loadLance(engine.peerFolder);
    return async () => {
      const table = await openLanceTable(lance, location, { endpoint, allow_http: "true" });
      return { async openIndex() {}, search: lanceSearch(table, question, engine.setting), close: () => table.close() };
    };
  }
  await import("@aws-sdk/client-s3");
  return async () => {
    const node = await openNode(mkdtempSync(join(scratch, "cold-")), {
      store: location,
      s3: { endpoint },
      background: false,
      defersProbe: engine.defersProbe,
    });
    return {
      openIndex: (vector) => node.search(NAME, { vector, topK: TOP_K, where: IMPOSSIBLE_FILTER }),
      search: seracSearch(node, question, engine.effort),
      close: () => node.close(),
    };
  };
}

const job: ColdJob = JSON.parse(process.argv[2]!);
const open = await openerOf(job);
const spans: Span[] = [];
for (const vector of readRows(job.queries, job.queryNumbers)) {
  let client = spans.length > 0 ? await open() : undefined;
  await client?.openIndex(vector);
  spans.push(
    await spanOf(async () => {
      const rows = await (client ??= await open()).search(vector);
      if (rows.length !== TOP_K) throw new Error(`${job.engine.name} found ${rows.length} rows`);
    }),
  );
  await client!.close();
}
console.log(JSON.stringify(spans));
