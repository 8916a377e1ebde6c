import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { LocalStore } from "../../src/storage/local-store.js";
import { WORK_FOLDER } from "../../src/storage/local/layout.js";
import { kill, nextMessage, startChild } from "./support/children.js";
import { keysUnder, temporaryFolder, text, textAt } from "./support/samples.js";

describe("processes that share a folder", () => {
  it("lose no compare-and-swap, and give each slot to one of them", async () => {
    const folder = temporaryFolder();
    const store = new LocalStore(folder);
    await store.put("counter", text("0"));
    const children = await Promise.all([1, 2, 3].map(() => startChild("race", folder)));
    const reports = children.map(nextMessage);
    for (const child of children) child.send("go");
    // Each child reports the numbers of its slots.
    const slots = (await Promise.all(reports)) as number[][];

    expect(await textAt(store, "counter")).toBe("90");
    expect(slots.flat()).toHaveLength(30);
    for (const [i, won] of slots.entries()) {
      for (const slot of won) expect(await textAt(store, `log/${slot}`)).toBe(String(children[i]!.pid));
    }
    expect(await readdir(folder)).not.toContain("scratch");
  });

  it("wait for a lock while other work goes on, and get it when its holder is killed", async () => {
    const folder = temporaryFolder();
    const store = new LocalStore(folder);
    const holder = await startChild("holdLock", folder);
    // More waiters than the thread pool has threads.
    const waiters = Array.from({ length: 8 }, () =>
      new LocalStore(folder).putIf("root", text("x"), { ifAbsent: true }),
    );
    await store.put("other", text("free"));
    await delay(100);
    expect(await keysUnder(store)).toEqual(["other"]);
    await kill(holder);
    expect((await Promise.all(waiters)).filter(({ outcome }) => outcome === "written")).toHaveLength(1);
  });

  it("remove the unfinished write of a killed process, and spare that of a live one", async () => {
    const folder = temporaryFolder();
    const staging = join(folder, WORK_FOLDER, "staging");
    const [doomed, live] = await Promise.all([startChild("pauseInPut", folder), startChild("pauseInPut", folder)]);
    expect(await readdir(staging)).toHaveLength(2);
    await kill(doomed);

    const store = new LocalStore(folder);
    await store.put("other", text("x"));
    expect(await readdir(staging)).toHaveLength(1);
    expect(await keysUnder(store)).toEqual(["other"]);
    live.send("go");
    expect(await nextMessage(live)).toBe("written");
    expect(await textAt(store, "slow")).toBe("first half, second half");
  });
});
