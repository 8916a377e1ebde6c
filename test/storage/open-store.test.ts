import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, it } from "vitest";
import { openStore } from "../../src/storage/open-store.js";
import { temporaryFolder } from "./support/samples.js";

describe("opening a store", () => {
  it("finds one folder by its path, its file URL and the store's own URL", async () => {
    const folder = join(temporaryFolder(), "100% my #1 data");
    for (const location of [folder, `${folder}/`, pathToFileURL(folder).href, `file://${folder}`]) {
      expect((await openStore(location)).url).toBe(`file://${folder}`);
    }
  });

  it.each([
    ["memory://", "memory://store"],
    ["s3://bucket", "s3://bucket"],
    ["S3://bucket/a/b/", "s3://bucket/a/b"],
  ])("takes %s as %s", async (location, url) => {
    expect((await openStore(location)).url).toBe(url);
  });

  it.each([
    ["gs://bucket", "unknown scheme"],
    ["", "is empty"],
    ["s3://", "no bucket name"],
    ["s3://bucket/a/../b", "segment"],
    ["file://elsewhere/data", "no folder of this machine"],
    [process.execPath, "is a file"],
  ])("explains what is wrong with a location (%#)", async (location, cause) => {
    await expect(openStore(location)).rejects.toThrow(cause);
  });

  it("refuses an endpoint without a scheme", async () => {
    await expect(openStore("s3://bucket", { endpoint: "localhost:9000" })).rejects.toThrow("is no URL");
  });
});
