import { expect, test } from "vitest";
import { listObjects, listVersions } from "../../src/objects/listing.js";
import type { Records } from "../../src/storage/ledger/records.js";
import { bucket, testBucket } from "./test-bucket.js";

test("a listing reads neither the keys under a common prefix nor the versions that it does not show", async () => {
  const { objects, put } = await testBucket({ versioned: true });
  await Promise.all(Array.from({ length: 100 }, (_, i) => [put(`dir/${i}`), put("z")]).flat());
  let scanned = 0;
  await (
    await objects.ledgerOf(bucket)
  ).read(async (records) => {
    const counted: Records = {
      get: (section, key) => records.get(section, key),
      async *scan(section, options) {
        for await (const entry of records.scan(section, options)) {
          scanned++;
          yield entry;
        }
      },
    };
    for (const list of [listObjects, listVersions]) {
      const page = await list(counted, { bucket, delimiter: "/", limit: 2 });
      expect(page).toMatchObject({ commonPrefixes: ["dir/"], items: [{ key: "z" }] });
    }
  });
  expect(scanned).toBeLessThan(10);
});
