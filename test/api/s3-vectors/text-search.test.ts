import { LanguageCode, type QueryVectorsInput } from "@aws-sdk/client-s3vectors";
import { describe, expect, test } from "vitest";
import { send } from "../wire.js";
import {
  awsError,
  BUCKET,
  INDEX,
  INDEX_ARN,
  invalid,
  keysOf,
  row,
  serverWithIndex,
  SHAPE,
  watchWarnings,
} from "./fixtures.js";

const BODY = { metadataKey: "body", language: "en" } as const;
const TITLE = { metadataKey: "title" };
const ROWS = [
  row("hat", [1, 0], { title: "hat", body: "a wool hat", year: 2020 }),
  row("boot", [0, 1], { title: "boots", body: "boots for walking", year: 2021 }),
  row("sock", [1, 1], { title: "socks", body: "thick socks to wear in a boot on a cold day", year: 2022 }),
  row("bare", [-1, 0]),
];

async function shop() {
  const served = await serverWithIndex({
    metadataConfiguration: { nonFilterableMetadataKeys: ["body"], textSearchConfigurations: [BODY, TITLE] },
  });
  const { client } = served;
  await client.putVectors({ ...INDEX, vectors: ROWS });
  return {
    ...served,
    search: (texts: Record<string, string>, more: Partial<QueryVectorsInput> = {}) => {
      const queryTexts = Object.entries(texts).map(([metadataKey, text]) => ({ metadataKey, text }));
      return client.queryVectors({ ...INDEX, topK: 10, queryTexts, ...more });
    },
    change: (how: "add" | "delete", ...textSearchConfigurations: { metadataKey: string; language?: LanguageCode }[]) =>
      client.updateMetadataConfiguration({ ...INDEX, [how]: { textSearchConfigurations } }),
    configured: async () => (await client.getIndex(INDEX)).index?.metadataConfiguration?.textSearchConfigurations,
  };
}

const bm25 = (...keys: string[]) => keys.map((metadataKey) => ({ metadataKey, score: expect.any(Number) }));
const active = (configuration: object) => ({ ...configuration, status: "ACTIVE" });

describe.each(["in the log", "in a segment"])("with the rows %s", (place) => {
  async function stocked() {
    const served = await shop();
    if (place === "in a segment") await served.flush();
    return served;
  }

  test("texts alone rank the rows that match, with a score for each key that they match", async () => {
    const { search } = await stocked();
    const { vectors } = await search({ body: "boots", title: "boots" }, { returnScores: true, returnDistance: true });
    expect(vectors).toEqual([
      { key: "boot", scores: { bm25Scores: bm25("body", "title") } },
      { key: "sock", scores: { bm25Scores: bm25("body") } },
    ]);
    // Only a key with a language is stemmed.
    expect(keysOf(await search({ title: "boot" }))).toEqual([]);
    const filtered = await search({ body: "boots" }, { filter: { year: 2022 }, returnMetadata: true });
    expect(filtered.vectors).toEqual([{ key: "sock", metadata: ROWS[2].metadata }]);
  });

  test("texts with a vector rank by both, and give the fused score and the distance", async () => {
    const { search } = await stocked();
    const { vectors = [] } = await search(
      { body: "walk" },
      { queryVector: { float32: [1, 0] }, returnScores: true, topK: 2 },
    );
    const fused = expect.any(Number);
    expect(vectors).toEqual([
      { key: "boot", scores: { fused, bm25Scores: bm25("body"), vectorDistance: 1 } },
      { key: "hat", scores: { fused, bm25Scores: [], vectorDistance: 0 } },
    ]);
    expect(vectors[0].scores?.fused).toBeGreaterThan(vectors[1].scores!.fused!);
  });

  test("a key that is added serves queries at once, and one that is deleted is refused", async () => {
    const { search, change, configured } = await stocked();
    expect((await change("delete", TITLE)).indexArn).toBe(INDEX_ARN);
    await expect(search({ title: "boot" })).rejects.toMatchObject(invalid('"title"'));
    await change("add", { ...TITLE, language: "en" });
    expect(await configured()).toEqual([BODY, { ...TITLE, language: "en" }].map(active));
    expect(keysOf(await search({ title: "boot" }))).toEqual(["boot"]);
  });
});

test("a vector alone has no scores, even if they are asked for", async () => {
  const { search } = await shop();
  const { vectors } = await search({}, { queryVector: { float32: [1, 0] }, returnScores: true, topK: 1 });
  expect(vectors).toEqual([{ key: "hat" }]);
});

test("every language of the SDK comes back as it was set, and GetIndex's answer makes a like index", async () => {
  const textSearchConfigurations = Object.values(LanguageCode).map((language) => ({ metadataKey: language, language }));
  const { client } = await serverWithIndex({ metadataConfiguration: { textSearchConfigurations } });
  const { metadataConfiguration } = (await client.getIndex(INDEX)).index!;
  expect(metadataConfiguration).toEqual({ textSearchConfigurations: textSearchConfigurations.map(active) });
  const copy = { ...BUCKET, indexName: "copy" };
  await client.createIndex({ ...copy, ...SHAPE, metadataConfiguration });
  expect((await client.getIndex(copy)).index?.metadataConfiguration).toEqual(metadataConfiguration);
});

test("a change can be repeated, but a key's language cannot be overwritten", async () => {
  const { client, change, configured } = await shop();
  const warnings = watchWarnings(client);
  await change("add", BODY);
  await change("delete", { metadataKey: "titel" });
  expect(warnings).toEqual([expect.stringContaining('the nearest name is "title"')]);
  await expect(change("add", { metadataKey: "year" }, { ...BODY, language: "fr" })).rejects.toMatchObject(
    awsError("ConflictException", 409, "another language"),
  );
  expect(await configured()).toEqual([BODY, TITLE].map(active));
});

test("a bad configuration or text is refused with its cause, and changes nothing", async () => {
  const { client, search, change, configured } = await shop();
  const keys = (count: number) => Array.from({ length: count }, (_, at) => ({ metadataKey: `k${at}` }));
  const text = { metadataKey: "body", text: "a" };
  const both = { add: { textSearchConfigurations: keys(1) }, delete: { textSearchConfigurations: [TITLE] } };
  const cases: [() => Promise<unknown>, string][] = [
    // The SDK passes on a code that its types do not know.
    [() => change("add", { metadataKey: "k", language: "english" as LanguageCode }), '/0/language must be "en" or'],
    [() => change("add", ...keys(1), ...keys(1)), '/add/textSearchConfigurations/1/metadataKey repeats "k0"'],
    [() => change("add", { metadataKey: "" }), "must be 1 to 256 characters"],
    [() => change("add", ...keys(11)), "0 to 10 items, not 11"],
    [() => change("add", ...keys(9)), "10"],
    [() => client.updateMetadataConfiguration(INDEX), '"add" or "delete"'],
    [() => client.updateMetadataConfiguration({ ...INDEX, ...both }), '"add" or "delete"'],
    [() => search({}), "give it, queryTexts, or both"],
    [() => search({ body: "" }), "/queryTexts/0/text is empty"],
    [() => search({}, { queryTexts: [text, text] }), 'repeats "body"'],
    [() => search({ year: "2020" }), '"year"'],
    [() => search({ body: "a" }, { filter: { body: "a" } }), "filterable"],
  ];
  for (const [call, cause] of cases) await expect(call()).rejects.toMatchObject(invalid(cause));
  expect(await configured()).toEqual([BODY, TITLE].map(active));
});

test("an index made through /v1 shows its text field as a configuration, and its dot metric by name", async () => {
  const { url, client } = await serverWithIndex();
  const body = JSON.stringify({ bucket: "shop", index: "notes", dimension: 2, metric: "dot", textField: "note" });
  expect((await send(url, "/v1/indexes", { body })).status).toBe(201);
  const notes = { ...BUCKET, indexName: "notes" };
  expect((await client.getIndex(notes)).index).toMatchObject({
    distanceMetric: "dot",
    metadataConfiguration: { textSearchConfigurations: [active({ metadataKey: "note", language: "en" })] },
  });
  await client.putVectors({ ...notes, vectors: [row("a", [2, 3], { note: "disks" })] });
  const queryTexts = [{ metadataKey: "note", text: "disk" }];
  expect(
    await client.queryVectors({
      ...notes,
      topK: 1,
      queryTexts,
      queryVector: { float32: [1, 1] },
      returnDistance: true,
    }),
  ).toMatchObject({ distanceMetric: "dot", vectors: [{ key: "a", distance: -5 }] });
});
