import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { testFolder } from "../support/engines.js";
import { runSerac } from "./run-serac.js";

it("backs up a folder, serves no backup, and restores it elsewhere once the original is gone", async () => {
  const cwd = testFolder();
  const serac = (line: string, env = {}) =>
    runSerac(line.split(" "), { cwd, env: { SERAC_CACHE_FOLDER: join(cwd, "cache"), ...env } });
  writeFileSync(join(cwd, "rows.jsonl"), '{"key": "a", "vector": [1, 0]}\n{"key": "b", "vector": [0, 1]}\n');
  expect((await serac("ingest rows.jsonl --index shop/docs")).code).toBe(0);

  const halfKey = await serac("backup vault", { SERAC_BACKUP_ACCESS_KEY_ID: "test" });
  expect([halfKey.code, halfKey.stderr]).toEqual([1, expect.stringContaining("SERAC_BACKUP_SECRET_ACCESS_KEY")]);
  expect(existsSync(join(cwd, "vault"))).toBe(false);
  const { objects, bytes, ...summary } = JSON.parse((await serac("backup vault --json")).stdout);
  expect(summary).toMatchObject({
    complete: true,
    copied: { objects, bytes },
    notCopied: [],
    damage: [],
    warnings: [],
  });

  const before = readdirSync(join(cwd, "vault"));
  const served = await serac("serve --port 0 --store vault");
  expect([served.code, served.stderr]).toEqual([1, expect.stringContaining("is a backup, not a store")]);
  expect(readdirSync(join(cwd, "vault"))).toEqual(before);

  rmSync(join(cwd, "serac-data"), { recursive: true });
  expect((await serac("restore vault --store new")).stdout).toMatch(
    new RegExp(`^Restored ${objects} objects .* to file:.*/new\\.\\n$`),
  );
  const { hits } = JSON.parse((await serac("query --like a --index shop/docs --store new --json")).stdout);
  expect(hits.map(({ key }: { key: string }) => key)).toContain("b");
});
