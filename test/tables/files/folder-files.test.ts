import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { FileSystem } from "../../../src/tables/files/file-system.js";
import { folderFiles } from "../../../src/tables/files/folder-files.js";
import { canonicalFolder, canonicalPath } from "../../../src/tables/files/paths.js";
import { relocatedFiles } from "../../../src/tables/files/relocated-files.js";
import { testFolder } from "../../support/engines.js";

const BYTES = new Uint8Array([1, 2, 3]);

async function pathsIn(files: FileSystem, folder: string, after?: string) {
  const paths = [];
  for await (const { path } of files.list(folder, after)) paths.push(path);
  return paths;
}

function setUp() {
  const outside = testFolder();
  const root = join(outside, "lake");
  return { outside, root, url: `file://${root}`, files: folderFiles(root) };
}

describe("a path", () => {
  it.each([
    ["/a/b", "file:///a/b"],
    ["file:/a//b/./c%20", "file:///a/b/c%20"],
    ["FILE://localhost/a", "file:///a"],
    ["file://host/a", "file://host/a"],
    ["s3a://b/k//l", "s3://b/k//l"],
    ["data/t", "data/t"],
  ])("%s is spelled %s", (path, canonical) => {
    expect([canonicalPath(path), canonicalFolder(`${path}//`)]).toEqual([canonical, canonical]);
  });
});

describe("the files of a folder", () => {
  it("have the very names that they are given, and are read by range", async () => {
    const { files, root, url } = setUp();
    await files.write(`file:${root}/t/Name=a%2Fb é/x.parquet`, BYTES);
    expect(readdirSync(join(root, "t/Name=a%2Fb é"))).toEqual(["x.parquet"]);
    const path = `${url}/t/Name=a%2Fb é/x.parquet`;
    expect(await files.read(path, { offset: 1, length: 10 })).toEqual(BYTES.slice(1));
    expect(await files.stat(path)).toEqual({ path, sizeBytes: 3, modifiedAtMs: expect.any(Number) });
    await files.delete(path);
    await files.delete(path);
    for (const absent of [path, `${url}/t`, `${path}/below`]) {
      expect(await files.stat(absent)).toBeUndefined();
      await expect(files.read(absent)).rejects.toMatchObject({ code: "corrupt", objectKey: absent });
    }
  });

  it("leave nothing behind of a write that fails", async () => {
    const { files, root } = setUp();
    await files.write(`${root}/t/a`, BYTES);
    await expect(files.write(`${root}/t`, BYTES)).rejects.toThrow(`cannot write "${root}/t"`);
    expect(readdirSync(root)).toEqual(["t"]);
  });

  it("are listed in the order of their paths, from any of them", async () => {
    const { files, url } = setUp();
    const paths = ["a.b", "a/b/c", "a/c", "a0", "é"].map((name) => `${url}/t/${name}`);
    for (const path of [...paths.toReversed(), `${url}/t2`]) await files.write(path, BYTES);
    expect(await pathsIn(files, `${url}/t/`)).toEqual(paths);
    for (const [i, path] of paths.entries()) expect(await pathsIn(files, `${url}/t`, path)).toEqual(paths.slice(i + 1));
    expect(await pathsIn(files, `${url}/absent`)).toEqual([]);
  });

  it("cannot be left by a path or by a link", async () => {
    const { files, root, url, outside } = setUp();
    mkdirSync(root);
    writeFileSync(join(outside, "other"), "other");
    symlinkSync(outside, join(root, "up"));
    symlinkSync("../other", join(root, "file"));
    symlinkSync("../new", join(root, "dangling"));
    for (const name of ["/../other", "/a/../../other", "/up/other", "/up/new", "/file", "/dangling", "2/a", "/a\0"]) {
      for (const use of [files.read, files.stat, files.delete, (path: string) => files.write(path, BYTES)]) {
        await expect(use.call(files, url + name), name).rejects.toMatchObject({ code: "invalid" });
      }
    }
    expect(await pathsIn(files, url)).toEqual([]);
    expect(readdirSync(outside).sort()).toEqual(["lake", "other"]);
    expect(readFileSync(join(outside, "other"), "utf8")).toBe("other");
  });

  it("are listed once although a link leads to their folder, and outlive a link to them", async () => {
    const { files, root, url } = setUp();
    await files.write(`${url}/data/a`, BYTES);
    symlinkSync("data", join(root, "again"));
    symlinkSync("data/a", join(root, "b"));
    expect(await pathsIn(files, url)).toEqual([`${url}/b`, `${url}/data/a`]);
    await files.delete(`${url}/b`);
    expect(await files.read(`${url}/again/a`)).toEqual(BYTES);
  });
});

describe("the files of a table that was copied", () => {
  it.each([
    ["s3://old/t/", "s3a://old/t/data/a"],
    ["./old/t", "old/t/data/a"],
    ["old/t", "./old/t/data/a"],
    ["file:/old/t", "/old/t/data/a"],
  ])("from %s are found at its new place", async (recorded, path) => {
    const { files, url } = setUp();
    await files.write(`${url}/data/a`, BYTES);
    const moved = relocatedFiles(files, recorded, url);
    expect(await moved.read(path)).toEqual(BYTES);
    expect(await pathsIn(moved, recorded)).toEqual([moved.canonical(path)]);
    await expect(moved.read(path.replace("/t/", "/t2/"))).rejects.toMatchObject({ code: "invalid" });
  });

  it("into its own folder are moved once", () => {
    const moved = relocatedFiles(folderFiles("/"), "/t", "/t/copy");
    expect(["/t/a", "/t/copy/a"].map(moved.canonical)).toEqual(["file:///t/copy/a", "file:///t/copy/a"]);
  });
});
