import { paginateListVectors, paginateQueryVectors, type QueryVectorsInput } from "@aws-sdk/client-s3vectors";
import { describe, expect, test } from "vitest";
import { seededRandom } from "../../../src/base/random.js";
import { send } from "../wire.js";
import { INDEX, invalid, keysOf, row, serverWithIndex } from "./fixtures.js";

const EVERYTHING = { returnData: true, returnMetadata: true };
const NEAR = { ...INDEX, topK: 10, queryVector: { float32: [1, 0] } };

function numberedRows(count: number) {
  return Array.from({ length: count }, (_, i) => row(`k${String(i).padStart(4, "0")}`, [1, i], { i }));
}

describe("writing and reading", () => {
  test("a put replaces the whole row, a delete removes it, and a get skips repeated and absent keys", async () => {
    const { client } = await serverWithIndex();
    await client.putVectors({ ...INDEX, vectors: [row("a", [1, 0], { old: true }), row("b"), row("c")] });
    await client.putVectors({ ...INDEX, vectors: [row("a", [0, 1], { n: 1 })] });
    await client.deleteVectors({ ...INDEX, keys: ["b", "absent"] });
    const keys = ["c", "a", "b", "a"];
    expect((await client.getVectors({ ...INDEX, keys, ...EVERYTHING })).vectors).toEqual([
      row("c"),
      row("a", [0, 1], { n: 1 }),
    ]);
    expect((await client.getVectors({ ...INDEX, keys })).vectors).toEqual([{ key: "c" }, { key: "a" }]);
  });

  test("floats of every size read back as the same float32, before and after a flush", async () => {
    const { client, flush } = await serverWithIndex({ dimension: 1000, distanceMetric: "euclidean" });
    const random = seededRandom(7);
    const values = Array.from({ length: 1000 }, () => (random() - 0.5) * 10 ** (random() * 80 - 42));
    values.splice(0, 5, 0.1, 1e20, 3.4028234663852886e38, 1e-45, 0);
    await client.putVectors({ ...INDEX, vectors: [row("a", values)] });
    const read = async () => (await client.getVectors({ ...INDEX, keys: ["a"], returnData: true })).vectors;
    const expected = [row("a", values.map(Math.fround))];
    expect(await read()).toEqual(expected);
    await flush();
    expect(await read()).toEqual(expected);
  });

  test("a Float32Array is accepted, in a put and in a query", async () => {
    const { client } = await serverWithIndex({ dimension: 12 });
    // The SDK's types ask for an array, but embedding libraries give this, and the SDK sends it.
    const float32 = Float32Array.from({ length: 12 }, (_, i) => i / 3) as unknown as number[];
    await client.putVectors({ ...INDEX, vectors: [row("a", float32)] });
    expect((await client.listVectors({ ...INDEX, returnData: true })).vectors).toEqual([row("a", [...float32])]);
    expect(keysOf(await client.queryVectors({ ...NEAR, queryVector: { float32 } }))).toEqual(["a"]);
  });

  test("any field name and a 64-bit integer round-trip and can be filtered on", async () => {
    const { client, url, flush } = await serverWithIndex();
    const fields = ['"Title":"A"', '"title":"b"', '"key":"k"', '"vector":1', '"a.b":true', '"constructor":"c"'];
    fields.push('"__proto__":"p"', '"id":9223372036854775807');
    const post = (path: string, members: string) =>
      send(url, path, { body: `{"vectorBucketName":"shop","indexName":"items",${members}}` });
    const stored = `{"key":"a","data":{"float32":[1,0]},"metadata":{${fields.join()}}}`;
    await post("/PutVectors", `"vectors":[${stored}]`);
    await client.putVectors({ ...INDEX, vectors: [row("b", [1, 0], { Title: "b", a: { b: true }, id: 2 ** 63 })] });
    for (const settle of [() => {}, flush]) {
      await settle();
      const got = await post("/GetVectors", '"keys":["a"],"returnData":true,"returnMetadata":true');
      expect(got.text).toBe(`{"vectors":[${stored}]}`);
      for (const field of fields) {
        const query = `"topK":5,"queryVector":{"float32":[1,0]},"returnMetadata":true,"filter":{${field}}`;
        expect((await post("/QueryVectors", query)).text, field).toBe(
          `{"vectors":[{"key":"a","metadata":{${fields.join()}}}],"distanceMetric":"cosine"}`,
        );
      }
    }
  });

  test("batches, keys and metadata beyond AWS's limits are accepted", async () => {
    const { client } = await serverWithIndex();
    const metadata = { body: "é".repeat(100_000), nested: { list: [1, "a", null] }, none: [], Title: "a", title: "b" };
    const big = row(`../"\n${"k".repeat(4091)}`, [1, 0], metadata);
    const vectors = [big, ...numberedRows(1999)];
    const keys = vectors.map(({ key }) => key!);
    await client.putVectors({ ...INDEX, vectors });
    expect((await client.getVectors({ ...INDEX, keys, ...EVERYTHING })).vectors).toEqual(vectors);
    await client.deleteVectors({ ...INDEX, keys });
    expect(keysOf(await client.listVectors(INDEX))).toEqual([]);
  });
});

describe("listing", () => {
  test("a page holds 500 rows by default, and the paginator visits each row once, across a flush", async () => {
    const { client, flush } = await serverWithIndex();
    const vectors = numberedRows(1000);
    await client.putVectors({ ...INDEX, vectors });
    const pages = [];
    for await (const page of paginateListVectors({ client }, { ...INDEX, ...EVERYTHING })) {
      pages.push(page.vectors);
      await flush();
    }
    expect(pages).toEqual([vectors.slice(0, 500), vectors.slice(500)]);
  });

  test("parallel segments share the rows out, and each keeps to its own tokens", async () => {
    const { client } = await serverWithIndex();
    const vectors = numberedRows(200);
    await client.putVectors({ ...INDEX, vectors });
    const parts = await Promise.all(
      Array.from({ length: 16 }, async (_, segmentIndex) => {
        const pages = paginateListVectors({ client, pageSize: 5 }, { ...INDEX, segmentCount: 16, segmentIndex });
        const keys = [];
        for await (const page of pages) keys.push(...keysOf(page));
        return keys;
      }),
    );
    expect(parts.flat().sort()).toEqual(keysOf({ vectors }));
    expect(parts.filter((keys) => keys.length === 0)).toEqual([]);

    const { nextToken } = await client.listVectors({ ...INDEX, maxResults: 1, segmentCount: 2, segmentIndex: 0 });
    const crossed = client.listVectors({ ...INDEX, nextToken, segmentCount: 2, segmentIndex: 1 });
    await expect(crossed).rejects.toMatchObject(invalid("did not come from this listing"));
  });

  test("the token after AWS's longest key fits AWS's limit on tokens", async () => {
    const { client } = await serverWithIndex();
    await client.putVectors({ ...INDEX, vectors: [row("😀".repeat(256)), row("😁")] });
    const { nextToken } = await client.listVectors({ ...INDEX, maxResults: 1 });
    expect(nextToken!.length).toBeLessThanOrEqual(2048);
    expect(keysOf(await client.listVectors({ ...INDEX, nextToken }))).toEqual(["😁"]);
  });
});

describe("querying", () => {
  test.each([
    ["cosine", [0, 1, 2]],
    ["euclidean", [4, 5, 9]],
  ] as const)("%s distances come nearest first, and only when asked for", async (distanceMetric, distances) => {
    const { client } = await serverWithIndex({ distanceMetric });
    const vectors = [row("c", [-2, 0]), row("a", [3, 0], { n: 1 }), row("b", [0, 2])];
    await client.putVectors({ ...INDEX, vectors });
    const answer = await client.queryVectors({ ...NEAR, returnDistance: true, returnMetadata: true });
    expect(answer.distanceMetric).toBe(distanceMetric);
    expect(answer.vectors).toEqual([
      { key: "a", distance: distances[0], metadata: { n: 1 } },
      { key: "b", distance: distances[1] },
      { key: "c", distance: distances[2] },
    ]);
    const bare = await client.queryVectors({ ...NEAR, topK: 1, queryMode: "ENHANCED", returnScores: true });
    expect(bare.vectors).toEqual([{ key: "a" }]);
  });

  test("a distance too large for a float32 is still a number", async () => {
    const { client } = await serverWithIndex({ distanceMetric: "euclidean" });
    await client.putVectors({ ...INDEX, vectors: [row("far", [3e38, 3e38])] });
    const { vectors } = await client.queryVectors({ ...NEAR, returnDistance: true });
    expect(vectors![0].distance).toBeGreaterThan(3e38);
  });

  test("all hits come in one page", async () => {
    const { client } = await serverWithIndex();
    await client.putVectors({ ...INDEX, vectors: numberedRows(300) });
    const sizes = [];
    for await (const page of paginateQueryVectors({ client }, { ...NEAR, topK: 250 })) sizes.push(page.vectors?.length);
    expect(sizes).toEqual([250]);
  });

  test("a non-filterable key is returned, but cannot be filtered on", async () => {
    const { client } = await serverWithIndex({ metadataConfiguration: { nonFilterableMetadataKeys: ["body"] } });
    await client.putVectors({ ...INDEX, vectors: [row("a", [1, 0], { body: "x" })] });
    expect((await client.queryVectors({ ...NEAR, returnMetadata: true })).vectors![0].metadata).toEqual({ body: "x" });
    const filtered = client.queryVectors({ ...NEAR, filter: { $or: [{ n: 1 }, { body: "x" }] } });
    await expect(filtered).rejects.toMatchObject(invalid('"body" is non-filterable'));
  });

  const FILTERS: [QueryVectorsInput["filter"], string][] = [
    [{ genre: "drama" }, "ac"],
    [{ genre: { $eq: "comedy" } }, "bc"],
    [{ genre: { $ne: "drama" } }, "bde"],
    [{ seen: true }, "a"],
    [{ year: { $gt: 2010 } }, "c"],
    [{ year: { $gte: 2010 } }, "bc"],
    [{ year: { $lt: 2010 } }, "a"],
    [{ year: { $lte: 2010 } }, "ab"],
    [{ year: { $gt: 2000, $lt: 2020 } }, "b"],
    [{ year: { $in: [2000, "2010"] } }, "ad"],
    [{ genre: { $nin: ["drama", "comedy"] } }, "de"],
    [{ genre: { $exists: true } }, "abcd"],
    [{ genre: { $exists: false } }, "e"],
    [{ genre: { $startsWith: "dr" } }, "ac"],
    [{ $and: [{ genre: "drama" }, { year: 2020 }] }, "c"],
    [{ $or: [{ seen: false }, { $and: [{ year: 2000 }] }] }, "ab"],
    [{ genre: "comedy", year: 2010 }, "b"],
    [{ unknown: 1 }, ""],
  ];

  test.each(["in the log", "flushed"])("every filter operator selects the right rows %s", async (state) => {
    const { client, flush } = await serverWithIndex();
    const vectors = [
      row("a", [1, 0], { genre: "drama", year: 2000, seen: true }),
      row("b", [1, 1], { genre: "comedy", year: 2010, seen: false }),
      row("c", [1, 2], { genre: ["drama", "comedy"], year: 2020 }),
      row("d", [1, 3], { genre: null, year: "2010" }),
      row("e", [1, 4]),
    ];
    await client.putVectors({ ...INDEX, vectors });
    if (state === "flushed") await flush();
    for (const [filter, keys] of FILTERS) {
      expect(keysOf(await client.queryVectors({ ...NEAR, filter })).join(""), JSON.stringify(filter)).toBe(keys);
    }
  });
});
