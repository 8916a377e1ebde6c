import { expect, test } from "vitest";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import type { Versioning } from "../../src/objects/records.js";
import type { ListRequest, Listing } from "../../src/objects/requests.js";
import { DAY, HOUR, bucket, refused, testBucket } from "./test-bucket.js";

const KEYS = [
  "a",
  "a\0",
  "a\0\x01b",
  "a\x01",
  "a/",
  "a//b",
  "a/b",
  "../x",
  "b/\u{10ffff}",
  "b/\uffff",
  "__proto__",
  "é\n",
];
const SORTED = [...KEYS].sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));

/** A delete marker has no text. */
interface Entry {
  key: string;
  versionId: string;
  text?: string;
}

/** Pages through a listing, and compares it with the entries rolled up by hand. */
async function expectListing(
  list: (request: ListRequest) => Promise<Listing<{ key: string; versionId: string }>>,
  request: ListRequest & { prefix: string; delimiter: string },
  entries: readonly Entry[],
) {
  const { prefix, delimiter } = request;
  const label = ({ key, versionId }: Entry) => `${key} ${versionId}`;
  const wanted = { items: [] as string[], prefixes: new Set<string>() };
  for (const entry of entries.filter(({ key }) => key.startsWith(prefix))) {
    const [head, ...rest] = entry.key.slice(prefix.length).split(delimiter);
    if (delimiter && rest.length > 0) wanted.prefixes.add(prefix + head + delimiter);
    else wanted.items.push(label(entry));
  }
  const pages = [await list(request)];
  for (let next; (next = pages.at(-1)!.next);) pages.push(await list({ ...request, ...next }));
  expect(pages.flatMap(({ items }) => items.map(label))).toEqual(wanted.items);
  expect(pages.flatMap(({ commonPrefixes }) => commonPrefixes)).toEqual([...wanted.prefixes]);
}

test.each([1, 2, 3, 4])("two nodes agree with a plain model of versioning (seed %i)", async (seed) => {
  const { objects, other, textOf, counters, storedBodies, pass } = await testBucket();
  const random = seededRandom(seed);
  const pick = <T>(items: readonly T[]) => items[randomBelow(random, items.length)]!;
  const model = new Map(SORTED.map((key) => [key, [] as Entry[]]));
  let versioning: Versioning = "unversioned";

  for (let step = 0; step < 250; step++) {
    const [node, key, dice] = [pick([objects, other]), pick(KEYS), random()];
    const versions = model.get(key)!;
    const without = (id?: string) => versions.filter(({ versionId }) => versionId !== id);
    const survivors = versioning === "enabled" ? versions : without("null");
    if (dice < 0.45) {
      const text = "x".repeat(step);
      const { version } = await node.put({ bucket, key, body: Buffer.from(text) });
      expect(version.versionId === "null").toBe(versioning !== "enabled");
      model.set(key, [{ key, versionId: version.versionId, text }, ...survivors]);
    } else if (dice < 0.6) {
      const { versionId } = await node.delete({ bucket, key });
      model.set(
        key,
        versioning === "unversioned" ? [] : [{ key, versionId: versionId!, text: undefined }, ...survivors],
      );
    } else if (dice < 0.85) {
      const { versionId } = pick([...versions, { versionId: "null" }]);
      await node.delete({ bucket, key, versionId });
      model.set(key, without(versionId));
    } else if (dice < 0.92) {
      await pass(pick([1000, HOUR, DAY]));
    } else if (step > 50) {
      await node.buckets.setVersioning(bucket, (versioning = pick(["enabled", "suspended"] as const)));
    }

    const latest = model.get(key)![0]?.text;
    if (latest === undefined) await refused(textOf(key), "NoSuchKey");
    else expect(await textOf(key)).toBe(latest);
    const request = {
      bucket,
      prefix: pick(["", "", "a", "a\0", "b/"]),
      delimiter: pick(["", "/", "\0"]),
      limit: pick([1, 3, 99]),
    };
    const current = [...model.values()].flatMap(([first]) => (first?.text === undefined ? [] : [first]));
    await expectListing((page) => node.list(page), request, current);
    await expectListing((page) => node.listVersions(page), request, [...model.values()].flat());
  }

  await objects.buckets.get(bucket);
  await pass(5 * DAY);
  const entries = [...model.values()].flat();
  const stored = entries.filter(({ text }) => text !== undefined);
  for (const { key, versionId, text } of stored) expect(await textOf(key, { versionId })).toBe(text);
  expect(await storedBodies()).toHaveLength(stored.length);
  const counted = await counters();
  expect([counted.objects + counted.noncurrentVersions, counted.deleteMarkers]).toEqual([
    stored.length,
    entries.length - stored.length,
  ]);
  expect(counted.bytes + counted.noncurrentBytes).toBe(stored.map(({ text }) => text).join("").length);

  // As tools empty a bucket: each page is deleted before the next is asked for.
  for (let next: Listing<unknown>["next"] = { after: "" }; next;) {
    const page = await other.listVersions({ bucket, limit: 2, ...next });
    await other.deleteMany(bucket, page.items);
    next = page.next;
  }
  await objects.buckets.delete(bucket);
  await pass(2 * HOUR);
  expect(await storedBodies()).toEqual([]);
});
