import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { LocalStore } from "../../src/storage/local-store.js";
import { DOCS, nodeWithIndex, numberedRows, putAndFlush, storedKeys } from "../engine/test-node.js";
import { testFolder } from "../support/engines.js";
import { runSerac } from "./run-serac.js";

it("tells by its exit code whether a store is sound, can be repaired, or has lost data", async () => {
  const cwd = testFolder();
  const store = new LocalStore(join(cwd, "serac-data"));
  await putAndFlush(await nodeWithIndex({}, { store }), numberedRows(0, 20));
  const verify = (...flags: string[]) => runSerac(["verify", "--cache-folder", "cache", ...flags], { cwd });

  const [segment] = await storedKeys(store, /\.segment$/);
  await store.delete(segment);
  const found = await verify();
  expect([found.code, found.stderr]).toEqual([3, ""]);
  expect(found.stdout).toContain(
    `Damaged: segment of index shop/docs (derived)\n  stored object "${segment}" is missing`,
  );

  const repaired = await verify("--repair", "--index", "shop/docs");
  expect([repaired.code, repaired.stdout]).toEqual([0, expect.stringMatching(/1 repaired, and then no damage/)]);

  const file = (await storedKeys(store, /\.parquet$/)).at(-1)!;
  await store.put(file, Uint8Array.of(1));
  const lost = await verify("--quick", "--json");
  expect([lost.code, JSON.parse(lost.stdout)]).toMatchObject([
    4,
    { damaged: 1, findings: [{ object: file, role: "data" }] },
  ]);
});

it("gives up a damaged log entry when told to, and says what that costs", async () => {
  const cwd = testFolder();
  const store = new LocalStore(join(cwd, "serac-data"));
  await (await nodeWithIndex({}, { store })).put(DOCS, numberedRows(0, 2));
  const [entry] = await storedKeys(store, /\.log$/);
  await store.put(entry, Uint8Array.of(1));
  const { code, stdout, stderr } = await runSerac(["verify", "--accept-loss", entry, "--json"], { cwd });
  expect(stderr).toContain("warning: gave up 1 log entry of index shop/docs");
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { damaged: 0, losses: [{ object: entry, entries: 1 }] }]);
});

it("does not take a mistyped folder for a sound store, nor make it", async () => {
  const cwd = testFolder();
  const { code, stderr } = await runSerac(["verify", "--store", "typo"], { cwd });
  expect([code, stderr, existsSync(join(cwd, "typo"))]).toEqual([1, expect.stringContaining("no Serac data"), false]);
});
