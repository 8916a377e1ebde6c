import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { apiOf } from "../../src/api/v1/implementation.js";
import { chunksOf } from "../../src/client/byte-streams.js";
import { open, type OpenOptions } from "../../src/library/index.js";
import { ROOT } from "../cli/run-serac.js";
import { testEngine, testFolder } from "../support/engines.js";
import { sharedTinyModel } from "../support/origins.js";

const modelFolder = sharedTinyModel();
const POLICY = { bucket: "files", vectorBucket: "team", index: "notes" };
const INDEX = { bucket: "team", index: "notes" };

async function opened(store: string) {
  const serac = await open({ store, cacheFolder: testFolder(), modelFolder });
  onTestFinished(() => serac.close());
  return serac;
}

it("takes up the objects that an earlier process left unindexed", async () => {
  const store = testFolder();
  const engine = await testEngine({ store, modelFolder });
  const earlier = apiOf(engine);
  await earlier.createBucket(POLICY);
  await earlier.setEmbeddingPolicy(POLICY);
  await engine.policies.stop();
  const body = new Blob(["Disks fill up."]);
  await earlier.putObject({ bucket: "files", key: "a.txt", size: body.size, read: () => chunksOf(body.stream()) });
  expect(await earlier.count(INDEX)).toEqual({ count: 0 });
  await engine.close();

  // No call names the bucket, which would open its queue.
  const serac = await opened(store);
  await expect.poll(() => serac.count(INDEX), { timeout: 120_000 }).toEqual({ count: 1 });
});

it.each([
  ["after close", "await serac.close();"],
  ["without close", ""],
])("keeps a program alive while it waits for the background, and lets it exit %s", async (_, ending) => {
  const store = testFolder();
  const program = `
    import { open } from "serac";
    const serac = await open(${JSON.stringify({ store, cacheFolder: testFolder(), modelFolder })});
    await serac.createBucket({ bucket: "files" });
    await serac.setEmbeddingPolicy(${JSON.stringify(POLICY)});
    await serac.putObject({ bucket: "files", key: "a.html", body: "<p>Disks fill up.</p>" });
    console.log((await serac.bucketStatus({ bucket: "files", wait: 60 })).state);
    await serac.flush(${JSON.stringify(INDEX)});
    ${ending}`;
  const options = { cwd: ROOT, timeout: 120_000 };
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], options);
  expect(stdout).toBe("indexed\n");
  expect(await (await opened(store)).count(INDEX)).toEqual({ count: 1 });
});

it.each<[object, string]>([
  [{ store: undefined }, '"options.store" is missing'],
  [{ store: "" }, "a folder or an s3:// URL"],
  [{ cachefolder: "x" }, 'the nearest name is "cacheFolder"'],
  [{ memoryBytes: "1GiB" }, '"options.memoryBytes" must be a number'],
  [{ chat: { url: "nowhere", model: "m" } }, "URL"],
])("refuses the options %j, and makes no store", async (wrong, words) => {
  const folder = testFolder();
  const options: OpenOptions = { store: join(folder, "store"), ...wrong };
  await expect(open(options)).rejects.toMatchObject({ code: "invalid", message: expect.stringContaining(words) });
  expect(readdirSync(folder)).toEqual([]);
});

it("names a store that cannot be opened", async () => {
  const file = join(testFolder(), "a-file");
  writeFileSync(file, "");
  await expect(opened(file)).rejects.toMatchObject({ name: "SeracError", message: expect.stringContaining("a-file") });
});
