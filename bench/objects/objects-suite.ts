import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { formatNumber } from "../../dist/bench/report/format.js";
import type { Section, Spread, Table } from "../../dist/bench/report/report.js";
import { percentile, spreadOf, verdict } from "../../dist/bench/report/spread.js";
import { MIB } from "../../dist/base/bytes.js";
import type { QueryReply } from "../../dist/engine/operations.js";
import type { BucketStatus } from "../../dist/engine/policies/operations.js";
import { findDataset } from "../datasets/find-dataset.js";
import type { SuiteContext } from "../suite.js";
import { type BareModel, loadBareModel } from "./bare-model.js";
import { type ServedNode, serveNode } from "./served-node.js";
import { measureUploads } from "./upload-memory.js";

/** A sample of the manual's pages, so that a pass takes under a minute. */
const EVERY_NTH_PAGE = 10;
const SMALL_OBJECTS = 50;
const QUERY_PAUSE_MS = 100;
const QUESTIONS = ["how do I restore a backup", "what does VACUUM do", "index on a JSON column", "lock timeout"];
const NOTES = "notes";

/** From a PUT to a search: the latency, the pipeline's pace beside the bare model's, and the memory of an upload. */
export async function objectsSuite({ scratch, datasets, passes, onProgress }: SuiteContext): Promise<Section[]> {
  const folder = findDataset("postgresql-doc", ["index.html"], datasets);
  const names = readdirSync(folder).filter((name) => name.endsWith(".html"));
  const pages = names.sort().flatMap((name, i) => (i % EVERY_NTH_PAGE === 0 ? join(folder, name) : []));
  const node = await serveNode(join(scratch, "store"));
  let figures;
  try {
    onProgress("Timing small objects");
    await node.s3.createBucket({ Bucket: NOTES });
    await setPolicy(node, NOTES);
    await timeUntilFound(node, "warm-up");
    const idleMs: number[] = [];
    for (let i = 0; i < SMALL_OBJECTS; i++) idleMs.push(await timeUntilFound(node, `idle-${i}`));
    onProgress("Searching during a backfill");
    const busy = await searchDuringBackfill(node, pages);
    const texts = await embeddedTexts(node, "busy");
    const bare = await loadBareModel(texts);
    const paces = await comparePaces(node, pages, bare, passes, onProgress);
    figures = { idleMs, ...busy, chunks: texts.length, batchSize: bare.batchSize, paces };
  } finally {
    await node.stop();
  }
  onProgress("Uploading 2 GiB");
  const uploads = await measureUploads(scratch);

  const { idleMs, busyMs, queryMs, failedQueries, chunks, batchSize, paces } = figures;
  const shares = spreadOf(paces.map(({ pipelineMs, bareMs }) => bareMs / pipelineMs));
  const rises = uploads.flatMap(({ riseBytes }) => (riseBytes === undefined ? [] : riseBytes / MIB));
  const verdicts = [
    verdict(
      "The slowest small object is found within 1,000 ms of its PUT",
      Math.round(Math.max(...idleMs)),
      (ms) => ms < 1000,
    ),
    verdict("The pipeline embeds at least 0.9 times as fast as the bare model", shares.median, (share) => share >= 0.9),
    verdict("Queries that fail during a backfill are 0", failedQueries, (count) => count === 0),
    verdict(
      "A 2 GiB upload raises memory by less than 200 MiB",
      rises.length > 0 ? Math.round(Math.max(...rises)) : undefined,
      (rise) => rise < 200,
    ),
  ];
  const times = (name: string, values: number[]): Table["rows"][number] => [
    name,
    values.length,
    ...[0.5, 0.95, 1].map((share) => percentile(values, share)),
  ];
  const pace = (side: "pipelineMs" | "bareMs"): Spread => spreadOf(paces.map((each) => (chunks * 1000) / each[side]));
  const tables: Table[] = [
    {
      title: "Latency",
      columns: ["Milliseconds", "Samples", "Median", "95%", "Most"],
      rows: [
        times("From PUT to found, idle", idleMs),
        times("From PUT to found, in a backfill", busyMs),
        times("A hybrid query, in a backfill", queryMs),
      ],
    },
    {
      title: "Chunks embedded a second",
      columns: ["Pipeline", "Bare model", "Ratio"],
      rows: [[pace("pipelineMs"), pace("bareMs"), shares]],
    },
    {
      title: "An upload of 2 GiB",
      columns: ["Upload", "Seconds", "Rise of memory, MiB"],
      rows: uploads.map(({ way, seconds, riseBytes }) => [
        way,
        seconds,
        riseBytes === undefined ? null : riseBytes / MIB,
      ]),
    },
  ];
  const method = [
    `A backfill of ${pages.length} pages, in ${formatNumber(chunks)} chunks. The bare model runs batches of ${batchSize}.`,
  ];
  const title = "Objects: from a PUT to a search";
  return [{ id: "objects", title, method, charts: [], tables, verdicts, data: { ...figures, uploads } }];
}

const indexOf = (bucket: string): { bucket: string; index: string } => ({ bucket: "bench", index: bucket });

function setPolicy(node: ServedNode, bucket: string): Promise<unknown> {
  return node.call("PUT", `/buckets/${bucket}/embedding-policy`, { vectorBucket: "bench", index: bucket });
}

/** From the start of the PUT to the answer of a query that has the object. */
async function timeUntilFound(node: ServedNode, name: string): Promise<number> {
  const key = `${name}.txt`;
  const Body = `Note ${name}. ${"The replica fell behind after the nightly load, and caught up by morning. ".repeat(8)}`;
  const startedAt = performance.now();
  await node.s3.putObject({ Bucket: NOTES, Key: key, Body });
  await node.call("GET", `/buckets/${NOTES}/status?key=${key}&wait=300`);
  const { hits } = await node.call<QueryReply>("POST", "/query", {
    ...indexOf(NOTES),
    text: "replica lag",
    filter: { source: key },
  });
  if (hits.length === 0) throw new Error(`${key} is indexed, and yet not found`);
  return performance.now() - startedAt;
}

async function fillBucket(node: ServedNode, Bucket: string, pages: readonly string[]): Promise<void> {
  await node.s3.createBucket({ Bucket });
  await pLimit(8).map(pages, (path, i) => node.s3.putObject({ Bucket, Key: `${i}.html`, Body: readFileSync(path) }));
}

async function untilIndexed(node: ServedNode, bucket: string): Promise<void> {
  let status: BucketStatus;
  do status = await node.call("GET", `/buckets/${bucket}/status?wait=240`);
  while (status.state === "pending");
  if (status.state !== "indexed") throw new Error(`${status.counts.failed} objects of ${bucket} failed`);
}

async function searchDuringBackfill(
  node: ServedNode,
  pages: readonly string[],
): Promise<{ busyMs: number[]; queryMs: number[]; failedQueries: number }> {
  const result = { busyMs: new Array<number>(), queryMs: new Array<number>(), failedQueries: 0 };
  await fillBucket(node, "busy", pages);
  await setPolicy(node, "busy");
  let isDone = false;
  const ask = async (): Promise<void> => {
    for (let i = 0; !isDone; await sleep(QUERY_PAUSE_MS)) {
      const startedAt = performance.now();
      await node.call("POST", "/query", { ...indexOf("busy"), text: QUESTIONS[i++ % QUESTIONS.length] }).then(
        () => result.queryMs.push(performance.now() - startedAt),
        () => result.failedQueries++,
      );
    }
  };
  const write = async (): Promise<void> => {
    for (let i = 0; !isDone; await sleep(1000)) result.busyMs.push(await timeUntilFound(node, `busy-${i++}`));
  };
  await Promise.all([untilIndexed(node, "busy").finally(() => (isDone = true)), ask(), write()]);
  return result;
}

/** A text that one document repeats is embedded once. */
async function embeddedTexts(node: ServedNode, bucket: string): Promise<string[]> {
  const { hits, nextCursor } = await node.call<QueryReply>("POST", "/query", {
    ...indexOf(bucket),
    where: "true",
    topK: 10_000,
  });
  if (nextCursor) throw new Error("the sample has more than 10,000 chunks");
  return [...new Map(hits.map(({ text, metadata }) => [JSON.stringify([metadata.source, text]), text!])).values()];
}

/** The pipeline's time runs from setting the policy to the status "indexed". */
async function comparePaces(
  node: ServedNode,
  pages: readonly string[],
  bare: BareModel,
  passes: number,
  onProgress: SuiteContext["onProgress"],
): Promise<{ pipelineMs: number; bareMs: number }[]> {
  const paces = [];
  for (let pass = 0, last = "busy"; pass < passes; pass++) {
    onProgress(`Pass ${pass + 1} of ${passes}`);
    // So that the server's background work takes nothing from the bare model.
    for (const bucket of [last, NOTES]) await node.call("POST", `/indexes/bench/${bucket}/optimize`);
    const bareMs = await bare.timeMs();
    await fillBucket(node, (last = `pass-${pass}`), pages);
    const startedAt = performance.now();
    await setPolicy(node, last);
    await untilIndexed(node, last);
    paces.push({ pipelineMs: performance.now() - startedAt, bareMs });
  }
  return paces;
}
