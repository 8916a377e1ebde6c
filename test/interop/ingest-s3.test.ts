import { buffer } from "node:stream/consumers";
import { S3 } from "@aws-sdk/client-s3";
import pLimit from "p-limit";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { connect } from "../../src/client/index.js";
import { openOrigin } from "../../src/ingest/origins/open-origin.js";
import { DocumentChanged } from "../../src/ingest/origins/origin.js";
import { runSerac } from "../cli/run-serac.js";
import { testFolder } from "../support/engines.js";
import { chunksIn, manual, sharedTinyModel, sourcesIn } from "../support/origins.js";
import { testServer } from "../support/servers.js";
import { type S3Service, startMinio } from "./support/s3-services.js";

const modelFolder = sharedTinyModel();
const Bucket = "reports";
const NAME = { bucket: "team", index: "reports" };
const ENV = { AWS_ACCESS_KEY_ID: "test", AWS_SECRET_ACCESS_KEY: "testtest", AWS_EC2_METADATA_DISABLED: "true" };
let minio: S3Service;
let s3: S3;

beforeAll(async () => {
  for (const [name, value] of Object.entries(ENV)) vi.stubEnv(name, value);
  minio = await startMinio();
  await minio.createBucket(Bucket);
  s3 = new S3({ endpoint: minio.endpoint, region: "us-east-1", forcePathStyle: true });
});
afterAll(async () => {
  vi.unstubAllEnvs();
  s3.destroy();
  await minio.stop();
});

it("an index follows a prefix of MinIO, with its odd keys, metadata and tags", async () => {
  const { url } = await testServer({ modelFolder });
  const serac = connect(url);
  const ingest = (from: string, index: string, ...flags: string[]) =>
    runSerac(
      ["ingest", from, "--index", `team/${index}`, "--endpoint", url, "--source-endpoint", minio.endpoint, ...flags],
      {
        cwd: testFolder(),
      },
    );
  const counts = async (...flags: string[]) => (await ingest("s3://reports/docs", "reports", ...flags)).stdout;
  const odd = "a b+c%20é&<\u0001.txt";
  const labels = { ContentType: "text/markdown", Metadata: { author: "=?UTF-8?Q?Zo=C3=AB?=" }, Tagging: "stage=draft" };
  await s3.putObject({ Bucket, Key: "docs/guide", Body: manual("cats", "dogs"), ...labels });
  for (const Key of [`docs/${odd}`, "docs/gone.md", "docs/edited.md", "docs-old/other.md", "docs/.hidden"]) {
    await s3.putObject({ Bucket, Key, Body: "Some text." });
  }
  await s3.putObject({ Bucket, Key: "docs/folder/", Body: "", ContentLength: 0 });
  // These sort first, so that the documents are on the second page of the listing.
  const fillers = Array.from({ length: 1000 }, (_, i) => `docs/.cache/${i}`);
  await pLimit(16).map(fillers, (Key) => s3.putObject({ Bucket, Key, Body: "-" }));

  expect(await counts()).toContain("4 added, 0 updated, 0 unchanged, 0 removed, 0 skipped, 0 failed");
  expect((await chunksIn(serac, NAME)).at(-1)).toMatchObject({
    metadata: { origin: "s3://reports/docs", source: "guide", format: "markdown", author: "Zoë", stage: "draft" },
  });

  await s3.deleteObject({ Bucket, Key: "docs/gone.md" });
  await s3.putObject({ Bucket, Key: "docs/edited.md", Body: "Other text." });
  await s3.putObjectTagging({ Bucket, Key: "docs/guide", Tagging: { TagSet: [{ Key: "stage", Value: "final" }] } });
  expect(await counts()).toContain("0 added, 1 updated, 2 unchanged, 1 removed");
  expect(await counts("--retag")).toContain("0 added, 1 updated, 2 unchanged, 0 removed");
  expect((await ingest("s3://reports/docs/guide", "reports")).stdout).toContain("1 unchanged, 0 removed");
  expect(await ingest("s3://missing/docs", "reports", "--origin", "s3://reports/docs")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the bucket does not exist"),
  });
  expect(await sourcesIn(serac, NAME)).toEqual([odd, "edited.md", "guide"]);
  await ingest("s3://reports/docs/", "fresh");
  expect(await chunksIn(serac, NAME)).toEqual(await chunksIn(serac, { ...NAME, index: "fresh" }));
});

it("a large object is read in parts, all of one version, and without tags that are denied", async () => {
  const Body = Buffer.alloc(9_000_000, "Many words. ");
  await s3.putObject({ Bucket, Key: "large/a.txt", Body, Tagging: "stage=draft" });
  const denied = Object.assign(new Error("denied"), { name: "AccessDenied", $metadata: { httpStatusCode: 403 } });
  const tagging = vi.spyOn(S3.prototype, "getObjectTagging").mockRejectedValue(denied);
  const origin = await openOrigin("s3://reports/large", { endpoint: minio.endpoint });
  onTestFinished(() => (tagging.mockRestore(), origin.close()));
  const document = (await (await origin.list()).entries[0].open())!;
  expect(document.tags).toEqual([]);
  expect((await buffer(document.read())).equals(Body)).toBe(true);

  const parts = document.read()[Symbol.asyncIterator]();
  await parts.next();
  await s3.putObject({ Bucket, Key: "large/a.txt", Body: Body.fill("Other words. ") });
  await expect(parts.next()).rejects.toThrow(DocumentChanged);
});
