import { expect, it } from "vitest";
import { Service } from "../../src/engine/service.js";
import { clusteredVectors, testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { runSerac } from "./run-serac.js";

const NAME = { bucket: "shop", index: "notes" };

it("passes its flags on, and prints the recall in words or as the API gives it", async () => {
  const { engine, url } = await testServer();
  const service = new Service(engine);
  await service.createIndex({ ...NAME, dimension: 8 });
  const rows = clusteredVectors(40, 8).map((vector, at) => ({ key: `r${at}`, vector, metadata: { at } }));
  await service.upsert({ ...NAME, rows });
  const flags = "--index shop/notes --where at<:n --param n:=30 --samples 7 --seed 3 --top-k 5 --effort 2".split(" ");
  const recall = (...more: string[]) =>
    runSerac(["recall", "--endpoint", url, ...flags, ...more], { cwd: testFolder() });

  const [words, json] = await Promise.all([recall(), recall("--json")]);
  expect(words.stdout).toContain(
    "Recall@5 is 1.000 (standard error 0.000) at effort 2, for 7 samples searched among 30 rows.\n",
  );
  const request = { ...NAME, where: "at < 30", samples: 7, seed: 3, topK: 5, effort: 2 };
  expect(JSON.parse(json.stdout)).toEqual(await service.recall(request));
});
