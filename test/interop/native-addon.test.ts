import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { usableKernelSets } from "../../src/kernels/kernel-set.js";

const run = (args: string[], env: Record<string, string>) =>
  spawnSync(process.execPath, args, { env: { ...process.env, ...env }, encoding: "utf8" });

it("is built here, so that the unit tests have compared it with WebAssembly", () => {
  expect(usableKernelSets()).toContain("avx2");
});

it("is left out, with a notice, where there is no compiler", () => {
  const folder = mkdtempSync(join(tmpdir(), "serac-addon-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { status, stderr } = run(["native/build.mjs", folder], { CC: join(folder, "cc") });
  expect([status, readdirSync(folder)]).toEqual([0, []]);
  expect(stderr).toContain("there is no C compiler");
});

it("names the sets that can run, when asked for another", () => {
  const script = 'import("./dist/kernels/kernel-set.js").then(({ kernelSet }) => console.log(kernelSet()))';
  expect(run(["-e", script], { SERAC_KERNELS: "wasm" }).stdout.trim()).toBe("wasm");
  expect(run(["-e", script], { SERAC_KERNELS: "neon" }).stderr).toMatch(
    /"neon", but this machine runs only .*avx2, wasm/,
  );
});

it("is not needed: searches and disk reads pass their tests without it", () => {
  const files = ["test/pq", "test/query/work-counts", "test/storage/disk-file"];
  const args = ["node_modules/vitest/vitest.mjs", "run", "--project", "unit", "--maxWorkers", "1", ...files];
  const { status, stdout } = run(args, { SERAC_KERNELS: "wasm" });
  expect(status, stdout).toBe(0);
});
