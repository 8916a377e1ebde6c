import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { testFolder } from "../support/engines.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { ROOT, runSerac, serveSerac } from "./run-serac.js";

const SAMPLE = join(ROOT, "samples/incidents.jsonl");
const INDEX = ["--index", "demo/incidents"];
const modelFolder = mkdtempSync(join(tmpdir(), "serac-model-"));
beforeAll(async () => void (await writeTinyModel(modelFolder)));
afterAll(() => rmSync(modelFolder, { recursive: true }));

function workplace(env: Record<string, string> = {}) {
  const options = {
    cwd: testFolder(),
    env: { SERAC_MODEL_FOLDER: modelFolder, SERAC_CACHE_FOLDER: testFolder(), ...env },
  };
  const write = (name: string, content: string) => writeFileSync(join(options.cwd, name), content);
  return { ...options, write, run: (...args: string[]) => runSerac(args, options) };
}

async function otherServer() {
  const server = createServer((_, response) => response.end("{}")).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  // A server on a TCP port has an address of this kind.
  const { port } = server.address() as AddressInfo;
  return { server, port: String(port), url: `http://127.0.0.1:${port}` };
}

describe.each(["a store", "a server"])("on %s", (mode) => {
  async function target() {
    const place = workplace();
    const where = mode === "a server" ? ["--endpoint", (await serveSerac(place)).url] : [];
    return { ...place, run: (...args: string[]) => place.run(...args, ...INDEX, ...where) };
  }

  it("loads a file twice without duplicates, optimizes, and answers a filtered question", async () => {
    const { run } = await target();
    const loaded = {
      code: 0,
      stdout: "Loaded 60 rows into demo/incidents, which now has 60 rows.\n",
      stderr: 'Text comes from column "text", and keys from column "id".\n',
    };
    expect(await run("ingest", SAMPLE)).toEqual(loaded);
    expect(await run("ingest", SAMPLE)).toEqual(loaded);
    expect((await run("optimize")).stdout).toMatch(/has 60 rows in 1 segment\.\n.*metadata\.json\n$/);

    const question = "remaining connection slots are reserved, orders database, open sessions, pooler";
    const { stdout } = await run("query", question, "--filter", '{"customer":"acme"}', "--top-k", "3", "--json");
    const acme = { metadata: { customer: "acme" } };
    expect(JSON.parse(stdout)).toMatchObject({
      hits: [{ ...acme, key: "INC-1001", text: expect.stringContaining("The orders database") }, acme, acme],
    });
  });

  it("reports what it skipped, replaced and cut, and prints stored text harmlessly and exactly", async () => {
    const { run, write } = await target();
    write(
      "rows.jsonl",
      `{"id":"a","text":"old"}\n{"id":"b","text":""}\n{"id":"c","text":"${"word ".repeat(400)}"}\n` +
        `{"id":"a","text":"red \\u001b[31m\\u009b alert","__proto__":9007199254740993}\n`,
    );
    const { stderr } = await run("ingest", "rows.jsonl");
    expect(stderr).toContain("skipping 1 row with no text, first at rows.jsonl, line 2");
    expect(stderr).toContain('1 row repeated an earlier key, first "a" at rows.jsonl, line 4; the last row');
    expect(stderr).toContain("1 row outran the model's window");

    expect((await run("query", "red alert", "--top-k", "1")).stdout).toMatch(
      / __proto__\n[- ]+\n1 {2}a [\d. ]+red \\u001b\[31m\\u009b alert {2}9007199254740993\n$/,
    );
    const { stdout } = await run("query", "red alert", "--json", "--filter", '{"__proto__":9007199254740993}');
    expect(stdout).toContain('"__proto__":9007199254740993');
    expect(stdout).toContain('"text":"red \\u001b[31m\\u009b alert"');
  });

  it("makes no index from input whose last line is bad", async () => {
    const { run, write } = await target();
    write("rows.jsonl", `${'{"text":"fine"}\n'.repeat(600)}{"text":\n`);
    expect(await run("ingest", "rows.jsonl")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: rows\.jsonl, line 601, column 9: this is not valid JSON.*\n$/),
    });
    expect(await run("query", "fine")).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: there is no/) });
  });
});

describe("serac serve", () => {
  it.each(["SIGINT", "SIGTERM"] as const)(
    "prints its URL, and on %s exits with 0 and keeps its rows",
    async (signal) => {
      const place = workplace();
      const { line, url, stop } = await serveSerac(place);
      expect(line).toMatch(/^Serac is listening on http:\/\/127\.0\.0\.1:\d+$/);
      await place.run("ingest", SAMPLE, ...INDEX, "--endpoint", url);
      expect(await stop(signal)).toBe(0);
      expect(JSON.parse((await place.run("query", "disk", ...INDEX, "--json")).stdout).hits).toHaveLength(10);
    },
  );

  it("says so when its port is taken", async () => {
    const { port } = await otherServer();
    const { code, stderr } = await workplace().run("serve", "--port", port);
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`^error: .*port ${port}.*in use.*\n$`));
  });
});

describe("mistakes", () => {
  it("leave no store behind", async () => {
    const { run, write, cwd } = workplace();
    write("rows.csv", "id,text\n1,hello,world\n");
    expect((await run("query", "x", ...INDEX)).stderr).toContain('there is no Serac data in "./serac-data"');
    expect((await run("optimize", ...INDEX, "--store", ".")).code).toBe(1);
    expect((await run("ingest", "rows.csv", ...INDEX)).stderr).toContain("the row has 3 cells");
    expect((await run("link", "./no-table", "--text", "body", ...INDEX)).stderr).toContain("--allow-location");
    expect(readdirSync(cwd)).toEqual(["rows.csv"]);
  });

  it("in the endpoint are told apart: another program, or none", async () => {
    const { server, url } = await otherServer();
    const ask = () => workplace().run("query", "x", ...INDEX, "--endpoint", url);
    expect(await ask()).toMatchObject({ code: 1, stderr: expect.stringContaining("not as Serac does") });
    await once(server.close(), "close");
    expect(await ask()).toMatchObject({ code: 1, stderr: expect.stringContaining(`cannot reach ${url}`) });
  });

  it.each([
    [["query", "x"], "--index"],
    [["query", "x", "--index", "incidents"], "a bucket and an index"],
    [["query", "x", ...INDEX, "--filter", "{customer:acme}"], "Give JSON"],
    [["query", "x", ...INDEX, "--filter", '{"a":{"$like":1}}'], 'unknown operator "$like"'],
    [["query", "x", ...INDEX, "--top-k", "0"], "from 1 to 10000"],
    [["query", "x", ...INDEX, "--store", "a", "--endpoint", "http://127.0.0.1:1"], "not both"],
    [["serve", "--memory-budget", "lots"], "such as 512MiB"],
  ])("in %j exit with 2 and one line", async (args, message) => {
    const { code, stderr } = await workplace().run(...args);
    expect(stderr).toContain(message);
    expect([code, stderr.trimEnd().split("\n").length]).toEqual([2, 1]);
  });
});

it("lets --store overrule SERAC_ENDPOINT, and takes an empty variable for unset", async () => {
  const { run } = workplace({ SERAC_ENDPOINT: (await otherServer()).url, SERAC_MEMORY_BUDGET: "" });
  expect((await run("query", "x", ...INDEX, "--store", "here")).stderr).toContain('no Serac data in "here"');
});

it("prints help on stdout, and exits with 0", async () => {
  const help = await workplace().run("query", "--help", "--json");
  expect(help).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Usage: .*Examples:\n {2}serac [^{]+$/s) });
});
