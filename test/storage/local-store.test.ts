import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { type FileHandle, open, readFile, readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { LocalStore } from "../../src/storage/local-store.js";
import { WORK_FOLDER } from "../../src/storage/local/layout.js";
import { keysUnder, temporaryFolder, text, textAt } from "./support/samples.js";

vi.mock("node:fs/promises", async (original) => {
  const real = await original<typeof import("node:fs/promises")>();
  return { ...real, readdir: vi.fn(real.readdir) };
});

/** Runs `action` in place of every fsync. */
async function onSync(action: (file: FileHandle) => Promise<void>): Promise<void> {
  const handle = await open(process.execPath);
  await handle.close();
  const prototype: FileHandle = Object.getPrototypeOf(handle);
  const spy = vi.spyOn(prototype, "sync").mockImplementation(function (this: FileHandle) {
    return action(this);
  });
  onTestFinished(() => spy.mockRestore());
}

function diskError(code: string): Error {
  return Object.assign(new Error(code), { code, syscall: "fsync" });
}

describe("the files of a folder store", () => {
  it("lie where its URL says, for other engines to read", async () => {
    const folder = join(temporaryFolder(), "my data");
    const store = new LocalStore(folder);
    const key = "vectors/a.json/table/data/f-0_1.parquet";
    await store.put("vectors/a.json", text("a namesake of the folder"));
    await store.put(key, text("rows"));
    expect(store.url).toBe(`file://${folder}`);
    expect(store.localPath(key)).toBe(join(folder, key));
    expect(await readFile(join(folder, key), "utf8")).toBe("rows");
    expect(await readFile(store.localPath("vectors/a.json"), "utf8")).toBe("a namesake of the folder");
  });

  it("leave no empty folder after deletes and refused writes", async () => {
    const folder = temporaryFolder();
    const store = new LocalStore(folder);
    await store.put("a/b/c/d", text("x"));
    await store.delete("a/b/c/d");
    await store.putIf("e/f", text("x"), { ifMatch: "none" });
    expect(await readdir(folder)).toEqual([WORK_FOLDER]);
    expect(await readdir(join(folder, WORK_FOLDER, "staging"))).toEqual([]);
  });

  it("are never lost when puts, deletes and namesakes race for the same folders", async () => {
    const folder = temporaryFolder();
    await Promise.all(
      ["a", "a/b", "a/b/c", "a/b/d", "a/b/c/e"].map(async (key) => {
        const store = new LocalStore(folder);
        for (let round = 0; round < 30; round++) {
          expect((await store.putIf(key, text(key), { ifAbsent: true })).outcome).toBe("written");
          expect(await textAt(store, key)).toBe(key);
          expect((await keysUnder(store)).filter((listed) => listed === key)).toEqual([key]);
          await store.delete(key);
          expect(await store.get(key)).toBeUndefined();
        }
      }),
    );
  });

  it.each(["moved", "unmounted"])("are not taken to be absent while their folder is %s", async (how) => {
    const folder = join(temporaryFolder(), "store");
    const store = new LocalStore(folder);
    await store.put("a/1", text("x"));
    renameSync(folder, `${folder}-away`);
    if (how === "unmounted") mkdirSync(folder);
    const calls = [
      store.get("a/1"),
      store.head("a/1"),
      store.list("a/"),
      store.delete("a/1"),
      store.put("a/2", text("")),
    ];
    const gone = { reason: { code: "unavailable", message: expect.stringContaining("is gone") } };
    expect(await Promise.allSettled(calls)).toMatchObject(calls.map(() => gone));
    expect(store.absenceTest("a/1")()).toBe(false);
    // This fails if anything was written in its place.
    renameSync(`${folder}-away`, folder);
    expect(await keysUnder(store)).toEqual(["a/1"]);
  });

  it("are read and written on when only the work folder is removed", async () => {
    const folder = temporaryFolder();
    const store = new LocalStore(folder);
    await store.put("a/1", text("x"));
    rmSync(join(folder, WORK_FOLDER), { recursive: true });
    expect(await store.get("a/2")).toBeUndefined();
    await store.put("a/2", text("x"));
    expect(await keysUnder(store)).toEqual(["a/1", "a/2"]);
  });

  it("cannot have a name longer than the file system allows", async () => {
    const store = new LocalStore(temporaryFolder());
    await expect(store.put("x".repeat(300), text(""))).rejects.toThrow("shorten its longest segment");
    expect(await store.get("x".repeat(300))).toBeUndefined();
  });
});

describe("a write to a folder store", () => {
  it("syncs the file before it has its name, and then every new folder", async () => {
    const folder = join(temporaryFolder(), "new", "store");
    const store = new LocalStore(folder);
    const synced = new Map<number, boolean>();
    await onSync(async (file) => void synced.set((await file.stat()).ino, (await store.get("a/b/c")) !== undefined));
    await store.put("a/b/c", text("x"));
    const visibleWhenSynced = async (path: string): Promise<boolean | undefined> => synced.get((await stat(path)).ino);
    expect(await visibleWhenSynced(join(folder, "a/b/c"))).toBe(false);
    for (const parent of ["a/b", "a", ""]) expect(await visibleWhenSynced(join(folder, parent))).toBe(true);
    for (const above of [dirname(folder), dirname(dirname(folder))])
      expect(await visibleWhenSynced(above)).toBeDefined();
  });

  it("says so when the disk is full, and changes nothing", async () => {
    const folder = temporaryFolder();
    const store = new LocalStore(folder);
    await onSync(() => Promise.reject(diskError("ENOSPC")));
    await expect(store.putIf("a", text("x"), { ifAbsent: true })).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringContaining("the disk is full"),
    });
    expect(await store.get("a")).toBeUndefined();
    expect(await readdir(join(folder, WORK_FOLDER, "staging"))).toEqual([]);
  });

  it("has an unknown outcome when its folder cannot be synced", async () => {
    const store = new LocalStore(temporaryFolder());
    await onSync(async (file) => {
      if ((await file.stat()).isDirectory()) throw diskError("EIO");
    });
    expect((await store.putIf("a", text("x"), { ifAbsent: true })).outcome).toBe("unknown");
    await expect(store.put("b", text("x"))).rejects.toMatchObject({ code: "unknown_outcome" });
    expect(await keysUnder(store)).toEqual(["a", "b"]);
  });
});

describe("a listing of a folder store", () => {
  it("reads no folder outside its prefix or before its start", async () => {
    const folder = temporaryFolder();
    const store = new LocalStore(folder);
    for (const key of ["t/a/1", "t/log1/1", "t/log2/1", "t/z/1", "u/1"]) await store.put(key, text(""));
    vi.mocked(readdir).mockClear();
    await store.list("t/log", { after: "t/log2" });
    expect(vi.mocked(readdir).mock.calls.map(([path]) => path)).toEqual([`${folder}/t/`, `${folder}/t/log2/`]);
  });

  it("reads a large folder once for all its pages, and again when it changes", async () => {
    const folder = temporaryFolder();
    const store = new LocalStore(folder);
    const keys = Array.from({ length: 2500 }, (_, i) => `log/${String(i).padStart(5, "0")}`);
    mkdirSync(join(folder, "log"));
    for (const key of keys) writeFileSync(join(folder, key), "");
    // Only a folder whose last change lies a clock tick back is remembered.
    await delay((await stat(join(folder, "log"))).ctimeMs % 1000 === 0 ? 2100 : 100);
    vi.mocked(readdir).mockClear();
    expect(await keysUnder(store, "log/")).toEqual(keys);
    expect(readdir).toHaveBeenCalledTimes(1);
    await store.put("log/99999", text(""));
    expect(await keysUnder(store, "log/")).toEqual([...keys, "log/99999"]);
  });

  it("passes over files that the store did not write", async () => {
    const folder = temporaryFolder();
    for (const name of [".DS_Store", "notes~", "%zz", "%2e%2e", "a%2fb", "@", "ours"])
      writeFileSync(join(folder, name), "");
    expect(await keysUnder(new LocalStore(folder))).toEqual(["ours"]);
  });
});
