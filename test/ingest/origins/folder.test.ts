import { appendFileSync, readFileSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { describe, expect, it, vi } from "vitest";
import { guessKind } from "../../../src/ingest/origins/input-kind.js";
import { openOrigin, type OriginOptions } from "../../../src/ingest/origins/open-origin.js";
import { DocumentChanged } from "../../../src/ingest/origins/origin.js";
import { pngImage } from "../../support/documents.js";
import { testEngine } from "../../support/engines.js";
import { writeTree } from "../../support/origins.js";

// Permissions cannot make a folder unreadable for root, who may be running the tests.
vi.mock("node:fs/promises", async (original) => {
  const fs = await original<typeof import("node:fs/promises")>();
  const denied = Object.assign(new Error("permission denied"), { code: "EACCES" });
  const readdir: (...args: Parameters<typeof fs.readdir>) => unknown = (path, options) =>
    String(path).endsWith("locked") ? Promise.reject(denied) : fs.readdir(path, options);
  return { ...fs, readdir };
});

const treeOf = (...paths: string[]) => writeTree(Object.fromEntries(paths.map((path) => [path, "text"])));
const list = async (path: string, options?: OriginOptions) => (await openOrigin(path, options)).list();
const sourcesOf = async (path: string, options?: OriginOptions) =>
  (await list(path, options)).entries.map(({ source }) => source);

describe("a folder's listing", () => {
  const FILES = ["a.md", "b.pdf", "old/a.md", "x/old/c.md", ".github/d.md", ".env", "x/node_modules/e.md"];

  it.each<[OriginOptions, string[]]>([
    [{}, ["a.md", "b.pdf", "old/a.md", "x/old/c.md"]],
    [{ include: ["*.md"] }, ["a.md", "old/a.md", "x/old/c.md"]],
    [{ include: ["x", "*.pdf"] }, ["b.pdf", "x/old/c.md"]],
    [{ exclude: ["old/"] }, ["a.md", "b.pdf"]],
    [{ exclude: ["/old", "*.{pdf,docx}"] }, ["a.md", "x/old/c.md"]],
    [{ include: ["**/*.md"], exclude: ["x/**"] }, ["a.md", "old/a.md"]],
    [{ include: [".github/*.md", "./a.md"] }, [".github/d.md", "a.md"]],
  ])("with %j has %j", async (globs, sources) => {
    expect(await sourcesOf(treeOf(...FILES), globs)).toEqual(sources);
  });

  it("leaves out a store, whether or not it is named", async () => {
    const root = treeOf("a.md", "cache/b.md");
    await (await testEngine({ store: join(root, "data") })).buckets.create("shop");
    expect(await sourcesOf(root, { ownFolders: [join(root, "cache")] })).toEqual(["a.md"]);
  });

  it("has each real file once, follows no link out or in a circle, and knows the folder by its real path", async () => {
    const root = treeOf("z/a.md", "y/b.md", ".data/c.md", "secret/d.md");
    const links = {
      "a.md": "z/a.md",
      "z/up": "..",
      "z/y": "../y",
      "y/z": "../z",
      shown: ".data",
      "d.md": "secret/d.md",
    };
    const broken = { out: treeOf("e.md"), self: "self" };
    for (const [link, target] of Object.entries({ ...links, ...broken })) symlinkSync(target, join(root, link));
    const origin = await openOrigin(join(root, "z/up"), { exclude: ["secret"] });
    expect(origin.url).toBe(pathToFileURL(root).href);
    expect(await origin.list()).toMatchObject({
      entries: [{ source: "shown/c.md" }, { source: "y/b.md" }, { source: "z/a.md" }],
      skipped: [
        { source: "out", reason: expect.stringContaining("out of the folder") },
        { source: "self", reason: expect.stringContaining("nowhere") },
      ],
    });
  });

  it("says nothing of what is in a folder that it cannot read", async () => {
    const listing = await list(treeOf("a.md", "locked/b.md"));
    expect(listing.failed).toEqual([{ source: "locked", reason: "this user may not read it" }]);
    expect(["locked/b.md", "locked.md", "gone/c.md"].map(listing.covers)).toEqual([false, true, true]);
    await expect(list(join(treeOf("locked/b.md"), "locked"))).rejects.toThrow("may not read it");
  });
});

describe("a file", () => {
  it("that changes while it is read never gives its last bytes", async () => {
    const root = writeTree({ "a.txt": "x".repeat(300_000) });
    const document = (await (await list(root)).entries[0].open())!;
    const pieces = document.read()[Symbol.asyncIterator]();
    await pieces.next();
    appendFileSync(join(root, "a.txt"), "more");
    await expect(pieces.next()).rejects.toThrow(DocumentChanged);
  });

  it("on a disk that counts whole seconds is read only once an edit would change its time", async () => {
    const path = join(treeOf("a.txt"), "a.txt");
    const second = Math.floor(Date.now() / 1000) - 1;
    utimesSync(path, second, second);
    const document = (await (await list(path)).entries[0].open())!;
    expect(Date.now()).toBeGreaterThan((second + 1.99) * 1000);
    expect(await buffer(document.read())).toEqual(readFileSync(path));
  });

  it("that is an image says so before it is read", async () => {
    const { entries } = await list(writeTree({ "a.png": pngImage() }));
    expect(await entries[0].open()).toMatchObject({ contentType: "image/png" });
  });

  it("that has gone since the listing is passed over, unless its whole folder has", async () => {
    const root = treeOf("a.md");
    const { entries } = await list(root);
    rmSync(join(root, "a.md"));
    expect(await entries[0].open()).toBeUndefined();
    rmSync(root, { recursive: true });
    await expect(entries[0].open()).rejects.toThrow("no such file or folder");
  });
});

describe("the kind of input", () => {
  it.each([
    ["rows", ["a.csv", "README.md", "LICENSE.txt", "load.py", "plot.png"]],
    ["rows", ["a.csv", "b.csv", "c.parquet", "notes.md"]],
    ["documents", ["README.md", "guide.md", "prices.csv"]],
    ["documents", ["README.md", "package.json", "tsconfig.json"]],
    ["documents", ["a.ts", "b.ts", "c.ts", "fixture.json"]],
    [{ rows: 2, documents: 2 }, ["a.csv", "b.csv", "a.pdf", "b.pdf"]],
  ])("is %j for a folder of %j", async (kind, names) => {
    expect(await guessKind(treeOf(...names))).toEqual(kind);
  });

  it.each([
    ["documents", "a.md", "a,b\n1,2\n"],
    ["documents", "a.txt", "Dear all, hello.\nThe end, at last.\n"],
    ["documents", "NOTES", "One line"],
    ["rows", "a.txt", 'Orders\n\nid\tnote\n1\t"a\tb"\n2\tc\n3\td\n4\te\n'],
    ["rows", "a.log", '{"text":"a"}\n'],
    ["rows", "part-0000", "PAR1"],
    ["rows", "a.dat", "anything"],
  ])("is %s for %s with %j", async (kind, name, content) => {
    const path = join(writeTree({}), name);
    writeFileSync(path, content);
    expect(await guessKind(path)).toBe(kind);
  });
});
