import { expect, onTestFinished } from "vitest";
import { connect, type Serac } from "../../src/client/index.js";
import type { Engine } from "../../src/engine/engine.js";
import type { EngineOptions } from "../../src/engine/open-engine.js";
import { importIndex, type ImportRequest } from "../../src/import/import-index.js";
import { Source } from "../../src/import/source.js";
import type { ConnectionOptions } from "../../src/import/source-connection.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { Row } from "../../src/vectors/row.js";
import { clusteredVectors } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { SOURCE, type SourceRequest, type SourceRow } from "./mock-source.js";

export const TARGET = { bucket: "copy", index: "films" };

export function someRows(count: number, dimension = 4, prefix = "k"): SourceRow[] {
  return clusteredVectors(count, dimension).map((vector, n) => ({ key: `${prefix}${n}`, vector, metadata: { n } }));
}

/** A request for a page of the copy, and not for the sample or for the check's keys. */
export const isCopying = ({ returnData, segmentCount }: SourceRequest) => !!returnData && segmentCount !== undefined;
export const isChecking = ({ operation, returnData }: SourceRequest) => operation === "ListVectors" && !returnData;

/** Compares the vectors' bits, and the metadata's own properties. */
export async function expectRows(engine: Engine, expected: Iterable<Row>, name = TARGET) {
  const comparable = (rows: Iterable<Row>) =>
    Array.from(rows, ({ key, vector, metadata }) => {
      const bits = new Uint32Array(Float32Array.from(vector!).buffer).join();
      return { key, bits, fields: metadata && new Map(Object.entries(metadata)) };
    }).sort((a, b) => (a.key < b.key ? -1 : 1));
  const { rows } = await engine.list(name, { limit: 10_000, vector: true, metadata: true });
  expect(comparable(rows)).toEqual(comparable(expected));
}

/** A server to import into. Each `run` is a new process's worth of state, but for the checkpoints. */
export async function importer(endpoint: string, options: Partial<EngineOptions> = {}) {
  const { url, engine, client } = await testServer(options);
  const serac = connect(url, { retries: 0 });
  onTestFinished(() => serac.close());
  // A flush starts a worker, which takes longer than the rest of an import. A test that needs one passes `serac`.
  const unflushed: Serac = { ...serac, optimize: ({ bucket, index }) => serac.status({ bucket, index }) };
  const checkpoints = new MemoryStore();
  const messages: string[] = [];
  const say = (message: string) => void messages.push(message);
  async function run(request: Partial<ImportRequest> = {}, connection: ConnectionOptions = {}) {
    const source = new Source(SOURCE, { endpoint, pauseMs: () => 0, ...connection });
    const observer = { notice: say, warn: say, progress() {} };
    const { signal } = new AbortController();
    const usual = { source, index: TARGET, settings: {}, checkpoints, parallel: 4, observer, signal };
    return importIndex({ ...usual, serac: unflushed, ...request }).finally(() => source.close());
  }
  const checkpointKeys = async () => (await checkpoints.list("")).objects.map(({ key }) => key);
  return { engine, client, serac, unflushed, checkpoints, checkpointKeys, messages, run };
}
