import { expect, it } from "vitest";
import type { Json, JsonObject } from "../../../src/base/json.js";
import { randomBelow, seededRandom } from "../../../src/base/random.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { CreateIndexRequest } from "../../../src/engine/operations.js";
import { RagService } from "../../../src/engine/rag-service.js";
import { Service } from "../../../src/engine/service.js";
import type { Restriction } from "../../../src/query/restriction.js";
import type { Row } from "../../../src/vectors/row.js";
import { DOCS, restart } from "../test-node.js";
import { ask, columns, indexedNode, type Query } from "../test-service.js";

const WORDS = "alder birch cedar damson elder fir gorse hazel ivy juniper".split(" ");
const LABELS: Json[] = ["hr", "legal", "board", "hr, board", "HR", ""];
const ODD_LABELS: Json[] = [["hr", "board"], ["board"], [], [["hr"]], 7, true, { hr: true }, null];
const KEYS = 240;

/** The rule, written without the engine's predicates. */
function hasLabel(value: Json | undefined, labels: readonly string[]) {
  const names = [value].flat().flatMap((item) => (typeof item === "string" ? item.split(", ") : []));
  return value === undefined || value === null || names.some((name) => labels.includes(name));
}

const CALLERS: [Restriction, (row: JsonObject) => boolean][] = [
  [
    { labels: ["hr"], filters: [] },
    (row) => hasLabel(row.security_label, ["hr"]) && hasLabel(row.Security_Label, ["hr"]),
  ],
  [{ labels: [], filters: [] }, (row) => hasLabel(row.security_label, []) && hasLabel(row.Security_Label, [])],
  [{ filters: [{ tenant: "b" }] }, (row) => row.tenant === "b"],
  [
    { labels: ["board", "legal"], filters: [{ tenant: { $ne: "a" } }, { n: { $gte: 20 } }] },
    (row) =>
      [row.security_label, row.Security_Label].every((value) => hasLabel(value, ["board", "legal"])) &&
      row.tenant !== "a" &&
      Number(row.n) >= 20,
  ],
];

const SHAPES: Record<string, Partial<CreateIndexRequest>> = {
  "no schema": {},
  "fields that queries cannot filter by": { nonFilterableFields: ["security_label", "tenant"] },
  "partitions by tenant": {
    schema: {
      columns: columns({ tenant: "string", security_label: "string", n: "long" }),
      partitionBy: [{ column: "tenant", transform: "identity" }],
    },
  },
};

function drawing(seed: number, isLabelDeclared: boolean) {
  const random = seededRandom(seed);
  const pick = <T>(items: readonly T[]) => items[randomBelow(random, items.length)];
  const key = () => `k${randomBelow(random, KEYS)}`;
  const vector = () => Array.from({ length: 4 }, () => Math.fround(random()));
  const text = (words: number) => Array.from({ length: words }, () => pick(WORDS)).join(" ");
  const row = (key: string) => {
    const tenant = pick(["a", "b", "c"]);
    const metadata: JsonObject = { text: text(1 + randomBelow(random, 9)), n: randomBelow(random, 100), tenant };
    if (random() < 0.6) metadata.security_label = pick(isLabelDeclared ? LABELS : [...LABELS, ...ODD_LABELS]);
    if (random() < 0.1) metadata.Security_Label = pick(LABELS);
    if (random() < 0.7) metadata.colour = pick(["red", "green", "blue"]);
    if (random() < 0.3) metadata.topics = [pick(WORDS), pick(WORDS)];
    // Fields that some callers see in no row.
    if (tenant === "a") Object.assign(metadata, { only_a: 1, key: pick(["k1", "k2"]) });
    if (metadata.security_label === "legal") metadata.matter = pick(WORDS);
    return { key, vector: vector(), metadata };
  };
  const selector = () =>
    pick([
      { where: "true" },
      { where: `n < ${randomBelow(random, 100)}` },
      { where: `colour IS NULL OR NOT n BETWEEN 30 AND ${randomBelow(random, 100)}` },
      { where: `'${pick(WORDS)}' = ANY(topics)` },
      { where: pick(["only_a = 1", "matter IS NULL", "key IN ('k1', 'k7', 'k30')", "_key LIKE 'k1%'"]) },
      { filter: { colour: { $ne: pick(["red", "green"]) } } },
      { filter: { $or: [{ topics: pick(WORDS) }, { matter: { $exists: true } }] } },
    ]);
  const query = (): Query => ({
    ...selector(),
    ...pick<Query>([
      {},
      { vector: vector(), effort: "exact" },
      { vector: vector(), effort: "exact", groupBy: "colour", groupSize: 2 },
      { vector: vector(), effort: "exact", mmr: true, select: ["n", "matter"] },
      { like: key(), effort: "exact" },
      { text: text(2), mode: "keyword" },
      { text: text(3), vector: vector(), effort: "exact" },
    ]),
    topK: pick([3, 10, 50]),
  });
  return { random, key, vector, text, row, selector, query };
}

/** Which name a hint offers depends on the order in which fields were met. */
const withoutHints = (reply: unknown): unknown =>
  JSON.parse(JSON.stringify(reply).replace(/; the nearest name is \\"\w+\\"/g, ""));

async function pagesOf(engine: Engine, query: Query) {
  const { nextCursor: cursor, ...first } = await ask(engine, query);
  return [first, cursor && (await ask(engine, { ...query, cursor })).hits];
}

async function exported(engine: Engine, request: Pick<Query, "where" | "filter">) {
  return engine.export(DOCS, { ...request, returnVectors: true }, async ({ batches, warnings }) => {
    const rows: Row[] = [];
    for await (const batch of batches) rows.push(...batch);
    return { warnings, rows: Object.fromEntries(rows.map((row) => [row.key, row])) };
  });
}

function readsOf(draw: ReturnType<typeof drawing>) {
  const reads = new Map<string, (engine: Engine) => Promise<unknown>>();
  const add = <Request>(name: string, request: Request, read: (engine: Engine, request: Request) => Promise<unknown>) =>
    reads.set(`${name} ${JSON.stringify(request)}`, (engine) => read(engine, request));
  for (let i = 0; i < 14; i++) add("query", draw.query(), pagesOf);
  for (let i = 0; i < 3; i++) {
    add("count", { ...DOCS, ...draw.selector(), facets: ["colour", "topics", "matter"] }, (e, r) => e.count(r));
  }
  add("get", Array.from({ length: 30 }, draw.key), (e, keys) => e.get(DOCS, keys, { metadata: true, vector: true }));
  add("list", { after: draw.key(), limit: 25, metadata: true }, (e, r) => e.list(DOCS, r));
  add("export", draw.selector(), exported);
  add("retrieve", { ...DOCS, text: draw.text(2), mode: "keyword" as const }, (e, r) => new RagService(e).retrieve(r));
  add("source", { ...DOCS, source: draw.key() }, (e, r) => new RagService(e).readSource(r));
  add("hits", { vector: draw.vector(), topK: 30 }, async (e, r) => (await e.search(DOCS, r)).hits.length);
  add("recall", { vectors: [draw.vector()], topK: 5 }, async (e, r) => (await e.measureRecall(DOCS, r)).matchingRows);
  add("rows", {}, async (e) => (await e.status(DOCS)).rows);
  add("fields", {}, (e) => e.fields(DOCS));
  return reads;
}

const outcomeOf = (reading: Promise<unknown>) =>
  reading.then(withoutHints, ({ code, message }: { code: string; message: string }) => ({ refused: code, message }));

it.each(Object.keys(SHAPES).map((shape, seed) => [shape, seed + 1] as const))(
  "gives a restricted caller what an index of only its rows would, with %s",
  async (shape, seed) => {
    const definition = { ...SHAPES[shape], textField: "text" };
    const draw = drawing(seed, definition.schema !== undefined);
    let engine = await indexedNode(definition);
    const model = new Map<string, ReturnType<typeof draw.row>>();
    for (let round = 0; round < 5; round++) {
      const rows = [...new Set(Array.from({ length: 120 }, draw.key))].map(draw.row);
      const deleted = [...new Set(Array.from({ length: 15 }, draw.key))];
      await engine.put(DOCS, rows);
      await engine.delete(DOCS, deleted);
      for (const row of rows) model.set(row.key, row);
      for (const key of deleted) model.delete(key);
      if (round < 3) await engine.flush(DOCS);
      // What it remembers of these states must not reach a later one.
      for (const [restriction] of CALLERS) await engine.viewedBy({ restriction }).count(DOCS);
    }

    const references = [];
    for (const [restriction, isVisible] of CALLERS) {
      const rows = [...model.values()].filter(({ metadata }) => isVisible(metadata));
      expect(rows.length).toBeGreaterThan(30);
      expect(rows.length).toBeLessThan(model.size * 0.7);
      const reference = await indexedNode(definition);
      await new Service(reference).upsert({ ...DOCS, rows });
      references.push({ restriction, reference });
    }

    let answered = 0;
    for (const stage of ["as written", "optimized"]) {
      if (stage === "optimized") engine = await engine.optimize(DOCS).then(() => restart(engine));
      for (const { restriction, reference } of references) {
        for (const [name, read] of readsOf(draw)) {
          const expected = await outcomeOf(read(reference));
          const what = `${name} as ${JSON.stringify(restriction)}, ${stage}`;
          expect(await outcomeOf(read(engine.viewedBy({ restriction }))), what).toEqual(expected);
          if (!Object.hasOwn(Object(expected), "refused")) answered++;
        }
      }
    }
    expect(answered).toBeGreaterThan(160);
  },
);
