import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, expect, it } from "vitest";
import { testFolder } from "../support/engines.js";
import { sharedTinyModel, writeTree } from "../support/origins.js";
import { testServer } from "../support/servers.js";
import { runSerac, start } from "./run-serac.js";

const modelFolder = sharedTinyModel();
const NAME = { bucket: "demo", index: "docs" };

/** Runs commands on one index of a new server, in a folder that has these files. */
async function workplace(files: Record<string, string>) {
  const options = { cwd: writeTree(files), env: { SERAC_ENDPOINT: (await testServer({ modelFolder })).url } };
  return async (...args: string[]) => {
    const { stdout, ...rest } = await runSerac([...args, "--index", "demo/docs", "--json"], options);
    return { ...rest, json: JSON.parse(stdout) };
  };
}

describe("--json", () => {
  it("gives the counts of loaded rows, and the status after optimizing", async () => {
    const run = await workplace({ "rows.csv": "id,text\n1,one\n2,\n" });
    const warnings = [expect.stringContaining("skipping 1 row")];
    expect(await run("ingest", "rows.csv")).toMatchObject({
      code: 0,
      json: { ...NAME, kind: "rows", loaded: 1, skipped: 1, truncated: 0, rows: 1, warnings },
    });
    expect(await run("optimize")).toMatchObject({ code: 0, json: { ...NAME, rows: 1, unflushedChanges: 0 } });
  });

  it("gives the result of a run that partly failed, with exit code 1", async () => {
    const run = await workplace({ "a.md": "One.", "b.pdf": "%PDF-1.4 cut short" });
    expect(await run("ingest", ".")).toMatchObject({
      code: 1,
      json: { ...NAME, kind: "documents", added: 1, failed: 1, problems: [{ state: "failed", source: "b.pdf" }] },
    });
  });

  it("gives a failure's code and message, also for a mistake that comes before the flag", async () => {
    const run = await workplace({});
    const { code, json, stderr } = await run("query", "x");
    expect([code, json.error.code, stderr]).toEqual([1, "not_found", `error: ${json.error.message}\n`]);
    expect(await run("query", "x", "--top-k", "0")).toMatchObject({
      code: 2,
      json: { error: { code: "invalid", message: expect.stringMatching(/^option '--top-k/) } },
    });
  });

  it("gives a server's URL, and its console's", async () => {
    const { child, stderr } = start(["serve", "--port", "0", "--cache-folder", "cache", "--json"], {
      cwd: testFolder(),
    });
    const printed = JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
    expect(printed).toEqual({ url: expect.stringMatching(/^http:/), console: `${printed.url}/console` });
    child.kill("SIGTERM");
    expect(await stderr).toContain(`"The console is at ${printed.console}"`);
  });
});
