import { readFileSync } from "node:fs";
import { Command } from "commander";
import { expect, it } from "vitest";
import { ADMISSION_DEFAULTS as LOAD } from "../../src/api/admission/limits.js";
import { MAX_BODY_BYTES } from "../../src/api/json-body.js";
import { MAX_DIGITS, MAX_JSON_DEPTH, MAX_PARSED_BYTES } from "../../src/api/json-size.js";
import { API_LIMITS, DEFAULT_PAGE_SIZE } from "../../src/api/s3-vectors/limits.js";
import { KIB, MIB } from "../../src/base/bytes.js";
import { addServeCommand } from "../../src/cli/serve-command.js";
import { DOCUMENT_LIMITS } from "../../src/ingest/documents/limits.js";
import { RESTRICTION_LIMITS as KEY } from "../../src/query/restriction.js";
import { LIMITS as L } from "../../src/vectors/limits.js";
import { api, NAME, PATH } from "./v1/fixtures.js";

it("the table in docs/limits.md has the figures that the code goes by", () => {
  const program = new Command();
  addServeCommand(program);
  const { queryTimeout } = program.commands[0].opts();
  const page = readFileSync(new URL("../../docs/limits.md", import.meta.url), "utf8");
  const figuresOf = (name: string) => {
    const cell =
      page
        .split("\n")
        .find((line) => line.startsWith(`| ${name} |`))
        ?.split("|")[2] ?? "";
    return Array.from(cell.matchAll(/(?<![\w.])(\d[\d,]*(?:\.\d+)?)( [KM]iB)?/g), ([, digits, unit]) => {
      return Number(digits.replaceAll(",", "")) * (unit ? { K: KIB, M: MIB }[unit[1]]! : 1);
    });
  };
  const rows: Record<string, number[]> = {
    "Request body": [MAX_BODY_BYTES],
    "JSON of a body": [MAX_JSON_DEPTH, MAX_DIGITS, MAX_PARSED_BYTES.bulk, MAX_PARSED_BYTES.other],
    Dimensions: [L.dimension],
    Key: [L.keyBytes],
    "Metadata of a row": [L.metadataBytes],
    "Metadata fields of a row": [L.metadataFields, L.metadataDepth, L.metadataValues, L.metadataValuesPerWrite],
    "Non-filterable keys of an index": [L.nonFilterableFields, API_LIMITS.configuredKeyCharacters],
    "Declared columns; partition fields": [L.declaredColumns, L.partitionFields],
    "Fields with keyword search": [L.textFields],
    "Rows in a put, an update or a delete": [L.rowsPerWrite, L.bytesPerWrite],
    "Rows that a replacement selects": [L.deletesPerStep],
    "Keys in a get": [L.keysPerGet],
    "Rows in a page of `ListVectors`": [L.rowsPerPage, DEFAULT_PAGE_SIZE],
    "Vectors and metadata in an answer": [L.bytesPerRead],
    "Parallel list segments": [API_LIMITS.listSegments],
    "Buckets, indexes or objects in a page": [API_LIMITS.namesPerPage, DEFAULT_PAGE_SIZE],
    "`topK`": [L.topK],
    Filter: [L.filterConditions, L.filterValues, L.filterDepth],
    "Text of `where`": [L.whereLength],
    "Text of a query": [L.queryTextLength],
    "Candidates of `rerank` or `mmr`": [L.rerankCandidates],
    "Batch of queries": [L.queriesPerBatch, L.hitsPerBatch, L.bytesPerRead],
    "Retrieval; history of an answer; text of a source": [
      L.passages,
      L.passageTokens,
      L.historyTurns,
      L.sourceCharacters,
    ],
    "Measuring recall": [L.recallQueries, L.hitsPerBatch],
    Facets: [L.facets, L.facetSize],
    "`historyHours`; tags of snapshots": [L.historyHours, L.tags],
    "Labels and tenant filters of a key, a token or a request": [
      KEY.labels,
      KEY.labelBytes,
      KEY.filters,
      KEY.filterBytes,
    ],
    Document: [DOCUMENT_LIMITS.bytes, DOCUMENT_LIMITS.expandedBytes, DOCUMENT_LIMITS.chunks],
    "Query time": [queryTimeout],
    Overload: [LOAD.maxRequests, LOAD.requestMemoryBytes, LOAD.queueTimeoutMs / 1000],
    Connections: [LOAD.maxConnections],
    "`--max-requests`": [LOAD.maxRequests],
    "`--request-memory`": [LOAD.requestMemoryBytes / MIB],
    "`--queue-timeout`": [LOAD.queueTimeoutMs / 1000],
    "`--max-connections`": [LOAD.maxConnections],
  };
  for (const [name, figures] of Object.entries(rows))
    expect(figuresOf(name).slice(0, figures.length), name).toEqual(figures);
});

it("a request at each limit is served, and one past it is refused with the limit", async () => {
  const { post, query } = await api({ dimension: 2 });
  const times = <Item>(count: number, item: (at: number) => Item) => Array.from({ length: count }, (_, at) => item(at));
  const nested = (depth: number, wrap: (inner: object) => object, innermost: object): object =>
    depth === 1 ? innermost : wrap(nested(depth - 1, wrap, innermost));
  const vector = [1, 0];
  const put = (row: object) => post(`${PATH}/upsert`, { rows: [{ key: "a", vector, ...row }] });
  const search = (request: object) => query({ vector, select: [], ...request });
  const tries: [name: string, limit: number, (size: number) => ReturnType<typeof post>][] = [
    ["dimension", L.dimension, (dimension) => post("/indexes", { ...NAME, index: `d${dimension}`, dimension })],
    [
      "history",
      L.historyHours,
      (historyHours) => post("/indexes", { ...NAME, index: `h${historyHours}`, dimension: 2, historyHours }),
    ],
    ["key", L.keyBytes, (bytes) => put({ key: "k".repeat(bytes) })],
    ["metadata", L.metadataBytes, (bytes) => put({ metadata: { a: "x".repeat(bytes - '{"a":""}'.length) } })],
    ["fields", L.metadataFields, (count) => put({ metadata: Object.fromEntries(times(count, (at) => [`f${at}`, 1])) })],
    ["levels", L.metadataDepth, (depth) => put({ metadata: nested(depth, (a) => ({ a }), { a: 1 }) })],
    ["values", L.metadataValues, (count) => put({ metadata: { b: times(count - 1, () => 0) } })],
    ["topK", L.topK, (topK) => search({ topK })],
    [
      "filter levels",
      L.filterDepth,
      (depth) => search({ filter: nested(depth, (inner) => ({ $and: [inner] }), { n: 1 }) }),
    ],
    ["conditions", L.filterConditions, (count) => search({ filter: { $or: times(count, (n) => ({ n })) } })],
    ["filter values", L.filterValues, (count) => search({ filter: { n: { $in: times(count, Number) } } })],
    ["where", L.whereLength, (length) => search({ where: "n = 1".padEnd(length) })],
    [
      "parameters",
      L.filterValues,
      (count) =>
        search({
          where: `n IN (${times(count, (at) => `:p${at}`)})`,
          params: Object.fromEntries(times(count, (at) => [`p${at}`, `v${at}`])),
        }),
    ],
    ["candidates", L.mmrCandidates, (candidates) => search({ mmr: { candidates } })],
    [
      "queries",
      L.queriesPerBatch,
      (count) => post("/query/batch", { queries: times(count, () => ({ ...NAME, vector, select: [] })) }),
    ],
    ["facets", L.facets, (count) => post(`${PATH}/count`, { facets: times(count, (at) => `f${at}`) })],
    ["facet values", L.facetSize, (facetSize) => post(`${PATH}/count`, { facets: ["f0"], facetSize })],
    [
      "rows",
      L.rowsPerWrite,
      (count) => post(`${PATH}/upsert`, { rows: times(count, (at) => ({ key: `k${at}`, vector })) }),
    ],
    [
      "deleted keys",
      L.rowsPerWrite,
      (count) => post(`${PATH}/delete`, { keys: times(count, (at) => `k${at}`.padEnd(1000)) }),
    ],
  ];
  for (const [name, limit, send] of tries) {
    const [at, past] = [await send(limit), await send(limit + 1)];
    expect.soft(at.status, `${name}: ${at.text.slice(0, 200)}`).toBeLessThan(300);
    expect.soft([past.status, past.text.slice(0, 500)], name).toEqual([400, expect.stringContaining(String(limit))]);
  }
});
