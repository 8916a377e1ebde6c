import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nearestRows } from "../../support/brute-force.js";
import { clusteredVectors, testFolder } from "../../support/engines.js";
import { aws } from "../support/s3-tools.js";
import { example, runClient, serve } from "./clients.js";

const INDEX = ["--vector-bucket-name", "media", "--index-name", "films"];
const ARN = "arn:aws:s3vectors:us-east-1:000000000000:bucket/media/index/films";

test("the AWS CLI runs the manual's example, pages, takes shorthand, and reports errors", async () => {
  const [url, folder] = [await serve(), testFolder()];
  const s3vectors = async (...args: string[]) => JSON.parse((await aws(url, "s3vectors", ...args)).stdout || "{}");
  expect(await runClient("bash", ["-ec", example("The AWS CLI", url)], folder)).toMatch(/^heist\n$/m);
  await s3vectors("delete-vectors", "--index-arn", ARN, "--keys", "heist", "absent");

  const rows = clusteredVectors(25, 3).map((vector, n) => ({
    key: `k${n + 10}`,
    vector,
    metadata: { odd: n % 2 > 0 },
  }));
  const vectors = rows.map(({ key, vector, metadata }) => ({ key, data: { float32: Array.from(vector) }, metadata }));
  writeFileSync(join(folder, "vectors.json"), JSON.stringify(vectors));
  await s3vectors("put-vectors", ...INDEX, "--vectors", `file://${join(folder, "vectors.json")}`);

  // The first listing ends within a page, so the CLI's own token says how much of that page to skip.
  const list = ["list-vectors", ...INDEX, "--return-data", "--return-metadata", "--page-size", "4"];
  const first = await s3vectors(...list, "--max-items", "10");
  const rest = await s3vectors(...list, "--starting-token", first.NextToken);
  expect([first.vectors, rest.vectors]).toEqual([vectors.slice(0, 10), vectors.slice(10)]);

  const near = [
    "--query-vector",
    "float32=[1,-2,0.5]",
    "--top-k",
    "5",
    "--filter",
    '{"odd": true}',
    "--return-distance",
  ];
  const odd = rows.filter(({ metadata }) => metadata.odd);
  expect(await s3vectors("query-vectors", ...INDEX, ...near)).toMatchObject({
    distanceMetric: "cosine",
    vectors: nearestRows("cosine", [1, -2, 0.5], odd, 5).map(({ key, distance }) => ({
      key,
      distance: expect.closeTo(distance, 5),
    })),
  });

  expect((await s3vectors("get-index", ...INDEX)).index).toMatchObject({
    indexArn: ARN,
    creationTime: expect.stringMatching(/^\d{4}-\d\d-\d\dT/),
    metadataConfiguration: { nonFilterableMetadataKeys: ["plot"] },
  });
  await expect(s3vectors("put-vectors", ...INDEX, "--vectors", "key=short,data={float32=[1,2]}")).rejects.toThrow(
    /status 254.*ValidationException.*"short" has 2 dimensions/s,
  );
});
