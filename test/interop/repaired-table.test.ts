import { expect, it } from "vitest";
import { verifyStore } from "../../src/admin/verify/verify-store.js";
import { definitionOf, DOCS, storedKeys } from "../engine/test-node.js";
import { testEngine, testFolder } from "../support/engines.js";
import { scanAll } from "./support/outside-readers.js";

it("other engines read an index whose manifests, and then whose metadata, a repair has written anew", async () => {
  const engine = await testEngine({ store: testFolder() });
  const { store } = engine.parts.vectors;
  const columns = [{ name: "team", type: "string" }] as const;
  await engine.buckets.create(DOCS.bucket);
  await engine.indexes.create(
    DOCS,
    definitionOf({ schema: { columns, partitionBy: [{ column: "team", transform: "identity" }] } }),
  );
  await engine.put(
    DOCS,
    [..."abcdef"].map((key, n) => ({ key, vector: [n, 0, 0, 0], metadata: { team: `t${n % 2}`, n } })),
  );
  await engine.flush(DOCS);
  await engine.delete(DOCS, ["a"]);
  await engine.createTag(DOCS, "early");
  await engine.delete(DOCS, ["b", "c"]);
  await engine.flush(DOCS);

  const repairedWithout = async (lost: RegExp) => {
    for (const key of await storedKeys(store, lost)) await store.delete(key);
    expect((await verifyStore(engine, { repair: true })).findings).toEqual([]);
    return `${store.url}/${(await engine.indexes.open(DOCS)).root.metadataKey}`;
  };
  const relisted = await repairedWithout(/\.avro$/);
  const { bytes } = (await store.get(relisted.slice(store.url.length + 1)))!;
  const anew = await repairedWithout(/\.metadata\.json$/);
  await store.put(relisted.slice(store.url.length + 1), bytes);

  const scans = [
    { location: relisted },
    { location: relisted, tag: "early" },
    { location: anew },
    { location: anew, where: "team = 't1' AND n > 3" },
  ];
  for (const reader of ["duckdb", "pyiceberg"] as const) {
    const keys = (await scanAll(reader, scans)).map((rows) =>
      rows instanceof Error
        ? rows
        : rows
            .map(({ key }) => key)
            .sort()
            .join(""),
    );
    expect(keys, reader).toEqual(["def", "bcdef", "def", "f"]);
  }
});
