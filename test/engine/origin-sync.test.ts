import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { SeracError } from "../../src/base/errors.js";
import { openConnection } from "../../src/cli/connect.js";
import { Reporter } from "../../src/cli/reporter.js";
import { OriginSync, type SyncCounts, type SyncOptions, type SyncTarget } from "../../src/engine/origin-sync.js";
import { watchOrigin } from "../../src/engine/origin-watch.js";
import { openOrigin } from "../../src/ingest/origins/open-origin.js";
import { DocumentChanged, type Origin } from "../../src/ingest/origins/origin.js";
import { damagedPdf, pngImage } from "../support/documents.js";
import { testFolder } from "../support/engines.js";
import { chunksIn, manual, NO_CHANGE, sharedTinyModel, sourcesIn, writeTree } from "../support/origins.js";
import { testServer } from "../support/servers.js";

const modelFolder = sharedTinyModel();
const NAME = { bucket: "team", index: "handbook" };
const FRESH = { bucket: "team", index: "fresh" };
const clock = { ...systemClock, sleep: async () => {} };
const PATIENCE = { timeout: 30_000 };

const CLIENTS: Record<string, () => Promise<SyncTarget>> = {
  "a server": async () => targetOf({ store: "", endpoint: (await testServer({ modelFolder })).url }),
  "a store": () => targetOf({ store: testFolder(), cacheFolder: testFolder(), modelFolder }),
};

async function targetOf(flags: Parameters<typeof openConnection>[0]) {
  const serac = await openConnection(flags, new Reporter());
  onTestFinished(() => serac.close());
  return serac.syncTarget;
}

async function sync(serac: SyncTarget, from: string | Origin, options: Partial<SyncOptions> = {}) {
  const origin = typeof from === "string" ? await openOrigin(from) : from;
  return new OriginSync(serac, origin, { ...NAME, clock, ...options }).run();
}

describe.each(Object.keys(CLIENTS))("on %s", (kind) => {
  it("an index follows edits, deletions and renames, and then equals a fresh build", async () => {
    const serac = await CLIENTS[kind]();
    const odd = "sub/é +%20#?&\n.txt";
    const root = writeTree({
      "long.md": manual("cats", "dogs", "owls", "bats"),
      "gone.md": manual("elk"),
      "moved.md": manual("eels"),
      "emptied.md": manual("ants"),
      "broken.pdf": "Still a text.",
      "photo.png": Buffer.concat([pngImage(), Buffer.alloc(8_000_000)]),
      [odd]: "An odd name.",
    });
    expect(await sync(serac, root)).toEqual({ ...NO_CHANGE, added: 6, skipped: 1 });
    const puts = vi.spyOn(serac, "putDocument");
    expect(await sync(serac, root)).toEqual({ ...NO_CHANGE, unchanged: 6, skipped: 1 });
    expect(puts.mock.calls.map(([{ source }]) => source)).toEqual(["photo.png"]);

    writeTree({ "long.md": manual("cats", "dogs", "hens"), "emptied.md": "", "broken.pdf": await damagedPdf() }, root);
    rmSync(join(root, "gone.md"));
    renameSync(join(root, "moved.md"), join(root, "sub/moved.md"));
    expect(await sync(serac, root)).toEqual({ added: 1, updated: 1, unchanged: 1, removed: 2, skipped: 2, failed: 1 });
    const edit = puts.mock.calls.findIndex(([{ source }]) => source === "long.md");
    expect(puts.mock.settledResults[edit].value).toMatchObject({ chunks: 3, embedded: 1 });
    expect(await sourcesIn(serac, NAME)).toEqual(["long.md", "sub/moved.md", odd]);
    await sync(serac, root, FRESH);
    expect(await chunksIn(serac, NAME)).toEqual(await chunksIn(serac, FRESH));
  });

  it("a document that cannot be read to its end keeps its chunks, and one that changed is read again", async () => {
    const serac = await CLIENTS[kind]();
    const root = writeTree({ "a.md": "The old text." });
    await sync(serac, root);
    writeTree({ "a.md": "The newer text." }, root);
    const put = serac.putDocument.bind(serac);
    const torn: typeof put = (request) =>
      put({
        ...request,
        async *read() {
          yield Buffer.from("The ne");
          throw new DocumentChanged();
        },
      });
    const puts = vi.spyOn(serac, "putDocument").mockImplementation(torn);
    expect(await sync(serac, root)).toEqual({ ...NO_CHANGE, failed: 1 });
    expect(await chunksIn(serac, NAME)).toMatchObject([{ metadata: { text: "The old text." } }]);
    puts.mockImplementation(put).mockImplementationOnce(torn);
    expect(await sync(serac, root)).toEqual({ ...NO_CHANGE, updated: 1 });
  });
});

it("nothing is removed for a folder that is missing, empty, or listed in part", async () => {
  const serac = await CLIENTS["a store"]();
  const root = writeTree({ "a.md": "One.", "sub/b.md": "Two." });
  const origin = await openOrigin(root);
  await sync(serac, origin);
  const whole = await origin.list();
  const failed = [{ source: "sub", reason: "denied" }];
  const partial = { ...whole, entries: whole.entries.slice(0, 1), failed, covers: () => false };
  vi.spyOn(origin, "list").mockResolvedValueOnce(partial);
  expect(await sync(serac, origin)).toEqual({ ...NO_CHANGE, unchanged: 1, failed: 1 });
  rmSync(root, { recursive: true });
  await expect(sync(serac, origin)).rejects.toThrow("no such file or folder");
  writeTree({ ".keep": "" }, root);
  await expect(sync(serac, origin)).rejects.toThrow("--allow-empty");
  expect(await sourcesIn(serac, NAME)).toEqual(["a.md", "sub/b.md"]);
  expect(await sync(serac, origin, { allowEmpty: true })).toEqual({ ...NO_CHANGE, removed: 2 });
});

it("a single file removes no other, and a file in two origins belongs to the outer one", async () => {
  const serac = await CLIENTS["a store"]();
  const root = writeTree({ "a.md": "One.", "sub/b.md": manual("cats", "dogs", "owls"), "sub/c.md": "Three." });
  await sync(serac, join(root, "sub"));
  expect(await sync(serac, root)).toEqual({ ...NO_CHANGE, added: 3 });
  writeTree({ "a.md": "One more.", "sub/b.md": manual("cats") }, root);
  expect(await sync(serac, join(root, "a.md"))).toEqual({ ...NO_CHANGE, updated: 1 });
  await sync(serac, join(root, "sub/b.md"));
  await sync(serac, root, FRESH);
  expect(await chunksIn(serac, NAME)).toEqual(await chunksIn(serac, FRESH));
});

it("a named origin survives a move, and keeps its chunking until another is asked for", async () => {
  const serac = await CLIENTS["a store"]();
  const name = "name:handbook";
  const chunkings = async () => new Set((await chunksIn(serac, NAME)).map(({ metadata }) => metadata.chunking));
  const root = writeTree({ "here/a.md": manual("cats") });
  await sync(serac, join(root, "here"), { name, chunkSize: 32, chunkOverlap: 0 });
  const there = join(root, "there");
  renameSync(join(root, "here"), there);
  writeTree({ "b.md": manual("dogs") }, there);
  expect(await sync(serac, there, { name })).toEqual({ ...NO_CHANGE, added: 1, unchanged: 1 });
  expect(await chunkings()).toEqual(new Set(["32/0"]));

  // The model's window lowers this size.
  const widest = { name, chunkSize: 256, chunkOverlap: 128 };
  expect(await sync(serac, there, widest)).toEqual({ ...NO_CHANGE, updated: 2 });
  expect(await sync(serac, there, widest)).toEqual({ ...NO_CHANGE, unchanged: 2 });
  await expect(sync(serac, there, { name, chunkSize: 5000 })).rejects.toThrow("chunkSize");
  expect((await chunkings()).size).toBe(1);
});

it("an outage ends a pass, and does not fail every document in turn", async () => {
  const serac = await CLIENTS["a store"]();
  const root = writeTree(Object.fromEntries(Array.from({ length: 20 }, (_, i) => [`${i}.md`, "Text."])));
  vi.spyOn(serac, "putDocument").mockRejectedValue(new SeracError("unavailable", "the store is down"));
  await expect(sync(serac, root)).rejects.toThrow("the store is down");
});

it("a watch follows new folders and deletions, outlasts errors, and reads a skipped file once", async () => {
  const serac = await CLIENTS["a store"]();
  const root = writeTree({ "a.md": "One.", "empty.md": "" });
  const origin = await openOrigin(root);
  onTestFinished(() => origin.close());
  const puts = vi.spyOn(serac, "putDocument");
  const stop = new AbortController();
  const passes: SyncCounts[] = [];
  const troubles: string[] = [];
  const watching = watchOrigin(origin, new OriginSync(serac, origin, NAME), {
    intervalMs: 3_600_000,
    signal: stop.signal,
    onPass: (counts) => passes.push(counts),
    onTrouble: (message) => troubles.push(message),
  });
  const until = (sources: string[]) => expect.poll(() => sourcesIn(serac, NAME), PATIENCE).toEqual(sources);
  await expect.poll(() => passes[0], PATIENCE).toEqual({ ...NO_CHANGE, added: 1, skipped: 1 });

  writeTree({ "new/deep/b.md": "Two." }, root);
  await until(["a.md", "new/deep/b.md"]);
  vi.spyOn(origin, "list").mockRejectedValueOnce(new SeracError("unavailable", "a hiccup"));
  renameSync(join(root, "new/deep/b.md"), join(root, "new/deep/c.md"));
  await until(["a.md", "new/deep/c.md"]);
  stop.abort();
  await watching;
  expect(troubles).toEqual(["a hiccup"]);
  expect(puts.mock.calls.filter(([{ source }]) => source === "empty.md")).toHaveLength(1);
});
