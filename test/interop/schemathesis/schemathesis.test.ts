// SERAC_SCHEMATHESIS_SECONDS=600 SERAC_SCHEMATHESIS_SEED=7 makes a longer run, with every phase, or another.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect, type Serac } from "../../../src/client/index.js";
import { runSerac } from "../../cli/run-serac.js";
import { testFolder } from "../../support/engines.js";
import { writeTinyModel } from "../../support/tiny-model.js";
import { PYTHON_ENV } from "../support/python.js";
import { startServeProcess } from "../support/serve-process.js";

const here = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const PYTHON = here("../../../.cache/venv-schemathesis/bin/python");
const { SERAC_SCHEMATHESIS_SECONDS: SECONDS, SERAC_SCHEMATHESIS_SEED: SEED = "1" } = process.env;
/** Not that a request which fits the document is accepted: limits and meaning are the engine's to judge. */
const CHECKS = [
  ...["not_a_server_error", "status_code_conformance", "content_type_conformance", "response_headers_conformance"],
  ...["response_schema_conformance", "negative_data_rejection"],
];

/** It has no chat model, catalog or allowed location, reads its models from a folder, and can open no connection. */
async function confinedServer(folder: string) {
  const store = ["--store", join(folder, "store"), "--cache-folder", join(folder, "cache")];
  const made = await runSerac(["key", "create", "root", "--grant", "admin", "--json", ...store], { cwd: folder });
  const { apiKey }: { apiKey: string } = JSON.parse(made.stdout);
  for (const name of Object.keys(process.env)) if (/^SERAC_(?!QUEUE_TIMEOUT$)/.test(name)) vi.stubEnv(name, undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const server = await startServeProcess(
    [...store, "--model-folder", await writeTinyModel(join(folder, "model"))],
    ["--import", new URL("no-connections.mjs", import.meta.url).href],
  );
  return { server, apiKey, serac: connect(server.url, { apiKey }) };
}

/** What hooks.py names. */
async function seed(serac: Serac) {
  const bucket = "shop";
  await serac.createKey({ name: "spare", grants: [{ right: "read" }] });
  const metadata = { n: 1, tags: ["a"] };
  for (const index of ["notes", "spare"]) {
    await serac.createIndex({ bucket, index });
    await serac.upsert({ bucket, index, rows: ["a", "b", "0"].map((key) => ({ key, text: `disk ${key}`, metadata })) });
  }
  await serac.flush({ bucket, index: "notes" });
  for (const table of ["db.items", "db.spare", "db.moved", "db.altered"]) {
    await serac.createTable({ bucket, table, columns: ["id long not null", "note string"], identifiers: ["id"] });
  }
  await serac.appendRows({ bucket, table: "db.items", rows: [{ id: 1, note: "disk full" }] });
  await serac.putLink({ bucket, index: "linked", source: { bucket, table: "db.items" }, text: "note" });
  for (const each of [bucket, "spare"]) await serac.createBucket({ bucket: each });
  await serac.setEmbeddingPolicy({ bucket, vectorBucket: bucket, index: "chunks" });
  for (const key of ["a.md", "spare.md"]) await serac.putObject({ bucket, key, body: "# Disks\nThe disk is full." });
  await serac.putDocument({ bucket, index: "notes", source: "a.md", body: "# Disks\nThe disk is full." });
}

function schemathesis(folder: string, args: readonly string[]): Promise<{ passed: boolean; output: string }> {
  if (!existsSync(PYTHON)) throw new Error(`${PYTHON} is missing; run .ci/install-python`);
  const env = { ...PYTHON_ENV, SCHEMATHESIS_HOOKS: here("hooks.py"), PYTHONHASHSEED: "0", NO_PROXY: "127.0.0.1" };
  const options = { cwd: folder, env, maxBuffer: Infinity };
  return new Promise((resolve) => {
    const child = execFile(PYTHON, ["-m", "schemathesis.cli", "run", ...args], options, (error, stdout, stderr) =>
      resolve({ passed: !error, output: stdout + stderr }),
    );
    onTestFinished(() => void child.kill("SIGKILL"));
  });
}

test(
  "Schemathesis finds no server error, and no answer that the OpenAPI document does not allow",
  { timeout: 1000 * (600 + Number(SECONDS ?? 0)) },
  async () => {
    const folder = testFolder();
    const { server, apiKey, serac } = await confinedServer(folder);
    await seed(serac);
    const elsewhere = { bucket: "shop", index: "elsewhere", source: { location: testFolder() }, text: "note" };
    await expect(serac.putLink(elsewhere)).rejects.toThrow("--allow-location");

    const authorization = `Bearer ${apiKey}`;
    const succeeded = async () => {
      const metrics = await (await fetch(`${server.url}/metrics`, { headers: { authorization } })).text();
      const lines = metrics.match(/^serac_requests_total\{.*status="2.*/gm) ?? [];
      return new Set(lines.map((line) => /operation="(\w+)"/.exec(line)?.[1]));
    };
    const extent = SECONDS ? ["--max-time", SECONDS] : ["--phases", "fuzzing", "--max-examples", "8", "--no-shrink"];
    const { passed, output } = await schemathesis(folder, [
      ...[`${server.url}/v1/openapi.json`, "--header", `Authorization: ${authorization}`, "--checks", CHECKS.join()],
      ...["--seed", SEED, "--generation-database", "none", "--suppress-health-check", "all", "--no-color"],
      ...["--request-timeout", "120", "--max-redirects", "0", "--warnings", "off", ...extent],
    ]);
    if (SECONDS) console.log(output);
    expect(passed, output).toBe(true);
    expect(server.output()).not.toMatch(/tried to open a connection| failed: /);
    // Beyond the dozen that the seeding took: the requests reach the engine, and do not all end at a wrong name.
    expect((await succeeded()).size).toBeGreaterThan(40);
  },
);
