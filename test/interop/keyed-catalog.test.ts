import { expect, test } from "vitest";
import { grant, keyedServer } from "../api/rights/fixtures.js";
import { testKey } from "../support/keys.js";
import { runPython } from "./support/python.js";
import { sparkWith } from "./support/spark.js";

async function catalogWithKeys() {
  const { engine, url } = await keyedServer();
  await engine.flush({ bucket: "shop", index: "notes" });
  const tokenFor = async (text: string) => (await testKey(engine, { grants: [grant(text)] })).apiKey;
  const [writer, reader, ofIndex] = [
    await tokenFor("write:shop"),
    await tokenFor("read:shop"),
    await tokenFor("read:shop/notes"),
  ];
  return { uri: `${url}/iceberg`, warehouse: "shop", writer, reader, ofIndex };
}

test.each([
  ["pyiceberg", ["py", "py"]],
  ["duckdb", ["duck", "shop"]],
])("%s reads and writes with only a token for the catalog, and no further than its rights", async (client, words) => {
  expect(await runPython("keyed_catalog.py", { client, ...(await catalogWithKeys()) })).toEqual({
    words,
    indexKeys: ["a"],
    readerWrites: expect.stringMatching(/ACCESS_DENIED|403|lacks the right/),
    indexKeyReadsTable: expect.stringMatching(/403|lacks the right/),
  });
});

test("so does Spark", async () => {
  const { uri, warehouse, writer, reader, ofIndex } = await catalogWithKeys();
  const sparkAs = (token: string) => sparkWith({ type: "rest", uri, warehouse, token });
  await sparkAs(writer)("CREATE TABLE db.spark USING iceberg AS SELECT word FROM db.t");
  expect(await sparkAs(reader)("SELECT word FROM db.spark")).toEqual([{ word: "shop" }]);
  expect(await sparkAs(ofIndex)("SELECT key FROM vectors.notes")).toEqual([{ key: "a" }]);
  await expect(sparkAs(reader)("INSERT INTO db.spark VALUES ('no')")).rejects.toThrow(/403|lacks the right/);
});
