import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { paginateListVectors, S3Vectors } from "@aws-sdk/client-s3vectors";
import { describe, expect, it, onTestFinished } from "vitest";
import { openStore } from "../../src/storage/open-store.js";
import { listAll, type Store } from "../../src/storage/store.js";
import { segmentsPrefix, tablePrefix } from "../../src/vectors/layout.js";
import { testFolder } from "../support/engines.js";
import { CrashWriter, DIMENSION, INDEX } from "./support/crash-writer.js";
import { startMinio } from "./support/s3-services.js";
import { type ServeProcess, startServeProcess } from "./support/serve-process.js";

const LOADED_ROWS = 11_000;
const WRITER_COUNT = 4;
/** Every writer has this many batches acknowledged in a round before anything else happens. */
const BATCHES_PER_ROUND = 6;
const POLL_MS = 2;

interface Round {
  readonly when: string;
  /** Optimize runs beside the writers, and the kill comes once the store has this many new files of this kind. */
  readonly files?: readonly [count: number, kind: RegExp];
}

const ROUNDS: Round[] = [
  { when: "with every row still in the log" },
  { when: "as the first flush writes its data file", files: [1, /\.parquet$/] },
  { when: "as a flush writes its segment", files: [1, /\.segment$/] },
  { when: "with a log on top of the table" },
  { when: "as a flush writes position deletes", files: [1, /-deletes\.parquet$/] },
  { when: "as a snapshot is committed", files: [1, /metadata\.json$/] },
  { when: "as a merge writes its segment", files: [2, /\.segment$/] },
  { when: "as a merge is committed", files: [2, /metadata\.json$/] },
];

interface Node extends ServeProcess {
  readonly client: S3Vectors;
}

async function startNode(location: string, cacheFolder: string, s3Endpoint?: string): Promise<Node> {
  const s3Flags = s3Endpoint ? ["--s3-endpoint", s3Endpoint] : [];
  const server = await startServeProcess(["--store", location, "--cache-folder", cacheFolder, ...s3Flags]);
  // A retry would hide a failure, and would go to a port that is no longer the server's.
  const client = new S3Vectors({ endpoint: server.url, maxAttempts: 1 });
  onTestFinished(() => client.destroy());
  return { ...server, client };
}

async function optimize({ url }: Node) {
  const response = await fetch(`${url}/v1/indexes/${INDEX.vectorBucketName}/${INDEX.indexName}/optimize`, {
    method: "POST",
  });
  expect(response.status, await response.text()).toBe(200);
}

async function load({ client }: Node, writers: CrashWriter[]) {
  await client.createVectorBucket({ vectorBucketName: INDEX.vectorBucketName });
  await client.createIndex({ ...INDEX, dataType: "float32", dimension: DIMENSION, distanceMetric: "euclidean" });
  const share = LOADED_ROWS / writers.length;
  await Promise.all(
    writers.map(async (writer) => {
      while (writer.rows.size < share) await writer.putNew(client, 500);
    }),
  );
}

/** Returns a function that lists the files of the store's one index, but for its log. */
async function watchFiles(store: Store) {
  const uuid = (await listAll(store, "vectors/data/").next()).value!.key.split("/")[2];
  return async () => {
    const keys: string[] = [];
    for (const prefix of [`${tablePrefix(uuid)}/`, segmentsPrefix(uuid)])
      for await (const { key } of listAll(store, prefix)) keys.push(key);
    return keys;
  };
}

async function writeAndKill(node: Node, writers: CrashWriter[], { files }: Round, listFiles: () => Promise<string[]>) {
  let isKilled = false;
  const failures: unknown[] = [];
  const repeat = async (request: () => Promise<void>) => {
    try {
      while (!isKilled) await request();
    } catch (error) {
      if (!isKilled) failures.push(error);
    }
  };
  const until = async (isMet: () => boolean | Promise<boolean>) => {
    while (failures.length === 0 && !(await isMet())) await delay(POLL_MS);
  };

  const goals = writers.map((writer) => writer.acknowledgedBatches + BATCHES_PER_ROUND);
  const loops = writers.map((writer) => repeat(() => writer.writeNext(node.client)));
  await until(() => writers.every((writer, i) => writer.acknowledgedBatches >= goals[i]));
  if (files) {
    const [count, kind] = files;
    const old = new Set(await listFiles());
    loops.push(repeat(() => optimize(node)));
    await until(async () => (await listFiles()).filter((key) => kind.test(key) && !old.has(key)).length >= count);
  }
  isKilled = true;
  await node.kill();
  await Promise.all(loops);
  expect(failures, node.output()).toEqual([]);
}

async function listRows({ client }: Node) {
  const rows = new Map<string, unknown>();
  const request = { ...INDEX, returnData: true, returnMetadata: true, maxResults: 1000 };
  for await (const { vectors = [] } of paginateListVectors({ client }, request)) {
    for (const { key, ...row } of vectors) {
      if (rows.has(key!)) expect.fail(`${key} is listed twice`);
      rows.set(key!, row);
    }
  }
  return rows;
}

async function expectIntact(node: Node, writers: CrashWriter[], when: string) {
  const stored = await listRows(node);
  for (const writer of writers.filter(({ pending }) => pending)) {
    const applied = [...writer.pending!].filter(([key, row]) => isDeepStrictEqual(stored.get(key), row));
    expect([0, writer.pending!.size], `an unanswered batch is whole or absent, ${when}`).toContain(applied.length);
    writer.settle(applied.length > 0);
  }
  const expected = new Map(writers.flatMap((writer) => [...writer.rows]));
  const differences = [...new Set([...expected.keys(), ...stored.keys()])]
    .filter((key) => !isDeepStrictEqual(stored.get(key), expected.get(key)))
    .map((key) => ({ key, stored: stored.get(key), expected: expected.get(key) }));
  expect(differences.slice(0, 5), `${differences.length} rows differ, ${when}`).toEqual([]);
  for (const writer of writers) await expectReachable(node, writer, when);
}

/** A listing does not use the key table or the search structures, so those are tried as well. */
async function expectReachable({ client }: Node, { rows, deletedKeys }: CrashWriter, when: string) {
  const newest = [...rows].sort(([, a], [, b]) => b.metadata.batch - a.metadata.batch).slice(0, 50);
  const keys = [...newest.map(([key]) => key), ...[...deletedKeys].slice(-50)];
  const got = await client.getVectors({ ...INDEX, keys, returnData: true, returnMetadata: true });
  expect(new Map(got.vectors!.map(({ key, ...row }) => [key, row])), when).toEqual(new Map(newest));

  const found = await Promise.all(
    [...newest.slice(0, 5), ...[...rows].slice(0, 5)].map(async ([key, { data }]) => {
      const { vectors } = await client.queryVectors({ ...INDEX, topK: 10, queryVector: data });
      return vectors![0].key === key;
    }),
  );
  // The search is approximate.
  expect(found.filter(Boolean).length, `rows found by their own vectors, ${when}`).toBeGreaterThanOrEqual(8);
}

async function crashRepeatedly(rounds: Round[], location: string, s3Endpoint?: string) {
  const cacheFolder = join(testFolder(), "cache");
  const store = await openStore(location, { endpoint: s3Endpoint });
  onTestFinished(() => store.close());
  const writers = Array.from({ length: WRITER_COUNT }, (_, id) => new CrashWriter(id));

  let node = await startNode(location, cacheFolder, s3Endpoint);
  await load(node, writers);
  const listFiles = await watchFiles(store);
  for (const round of rounds) {
    await writeAndKill(node, writers, round, listFiles);
    await rm(cacheFolder, { recursive: true, force: true });
    node = await startNode(location, cacheFolder, s3Endpoint);
    await expectIntact(node, writers, `after a kill ${round.when}`);
  }
  await optimize(node);
  await expectIntact(node, writers, "after a last optimize");
}

describe("a server that is killed in the middle of a load, and loses its cache,", () => {
  it("keeps every acknowledged write and no part of a batch, in a folder", async () => {
    await crashRepeatedly(ROUNDS, testFolder());
  });

  it("keeps every acknowledged write and no part of a batch, on MinIO", async () => {
    const minio = await startMinio();
    onTestFinished(() => minio.stop());
    await minio.createBucket("crash");
    // The store does not change the protocol, so a kill in the log, a flush's file, its segment and a merge will do.
    await crashRepeatedly([ROUNDS[0], ROUNDS[1], ROUNDS[2], ROUNDS[7]], "s3://crash/serac", minio.endpoint);
  });
});
