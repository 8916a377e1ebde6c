import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectRows, isCopying, someRows, TARGET } from "../import/fixtures.js";
import { mockSource, SOURCE_ARN } from "../import/mock-source.js";
import { testEngine, testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { runSerac, start } from "./run-serac.js";

const ROWS = someRows(150);

async function command(name: string, ...flags: string[]) {
  const source = await mockSource(ROWS);
  source.pageRows = 4;
  const cwd = testFolder();
  const places = ["--source-endpoint", source.url, "--index", "copy/films", "--cache-folder", "cache"];
  const args = ["import", name, ...places, ...flags];
  /** Signals the command when it asks for its twentieth page, and leaves it waiting for that. */
  function stopWith(signal: NodeJS.Signals) {
    const running = start(args, { cwd });
    let pages = 0;
    source.fault = (request) => {
      if (!isCopying(request) || ++pages !== 20) return;
      running.child.kill(signal);
      return "stall";
    };
    return running;
  }
  return { source, cwd, stopWith, run: () => runSerac(args, { cwd }) };
}

test("after kill -9 the same command finishes an import into a store, and prints its counts as JSON", async () => {
  const { cwd, run, stopWith, source } = await command(SOURCE_ARN, "--store", "data", "--json");
  expect(await stopWith("SIGKILL").code).toBeNull();

  const { stdout, stderr, code } = await run();
  expect(code, stderr).toBe(0);
  const report = JSON.parse(stdout);
  const counts = { copied: 150 - report.resumed, resumed: report.resumed, sourceRows: 150, targetRows: 150 };
  const names = { bucket: "copy", index: "films", source: SOURCE_ARN };
  expect(report).toEqual({ ...names, ...counts, complete: true, warnings: [] });
  // Of the 19 pages before, at most three were not yet in the checkpoint.
  expect(report.resumed).toBeGreaterThanOrEqual(16);
  expect(source.requests[0].headers.authorization).toContain("/eu-west-1/s3vectors/");
  await expectRows(await testEngine({ store: join(cwd, "data") }), ROWS);
});

test("Ctrl-C ends an import into a server with status 130, and counts that differ end it with 1", async () => {
  const { url, engine } = await testServer();
  const { run, stopWith, source } = await command("media/movies", "--endpoint", url, "--parallel", "1");
  const stopped = stopWith("SIGINT");
  expect(await stopped.code).toBe(130);
  expect(await stopped.stderr).toContain("The same command goes on from here.");

  source.rows.delete((await engine.list(TARGET, { limit: 1 })).rows[0].key);
  expect(await run()).toEqual({
    code: 1,
    stdout: expect.stringMatching(/in earlier runs\. The source has 149 rows, and copy\/films has 150 rows\.\n$/),
    stderr: expect.stringContaining("error: the counts differ"),
  });
});

test("a missing source or a bad argument leaves nothing behind", async () => {
  const missing = await command("media/shows", "--store", "data");
  const misnamed = await command("arn:aws:s3vectors:eu-west-1:111122223333:bucket/media");
  expect(await Promise.all([missing.run(), misnamed.run()])).toEqual([
    {
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/^error: cannot describe "media\/shows" at 127.*no such index/),
    },
    { code: 2, stdout: "", stderr: expect.stringContaining("Give bucket/index, or arn:") },
  ]);
  expect(readdirSync(missing.cwd)).toEqual([]);
});
