import { describe, expect, it } from "vitest";
import { BIG_ID, incidents, PATH } from "../api/v1/fixtures.js";
import { testFolder } from "../support/engines.js";
import { runSerac } from "./run-serac.js";

const TEXT = "database connections exhausted";
const INDEX = ["--index", "shop/notes"];

async function served(env: Record<string, string> = { COLUMNS: "" }) {
  const server = await incidents();
  const cwd = testFolder();
  const run = (...args: string[]) => runSerac(["query", ...args, ...INDEX, "--endpoint", server.url], { cwd, env });
  async function keys(...args: string[]) {
    const { code, stdout, stderr } = await run(...args);
    expect(code, stderr).toBe(0);
    return stdout.match(/(?<=^\d {2})\S+/gm) ?? [];
  }
  return { ...server, run, keys };
}

describe("serac query", () => {
  it("prints a table of the hits that pass --where, with the fields of --select", async () => {
    const { run } = await served();
    const where = "customer = :c AND opened > now() - interval '90 days'";
    const { stdout, ...rest } = await run(
      TEXT,
      "--where",
      where,
      "--param",
      "c=acme",
      "--select",
      "customer, accountId",
    );
    expect(rest).toEqual({ code: 0, stderr: "" });
    const measure = expect.stringMatching(/^-?\d\.\d{4}$/);
    expect(
      stdout
        .trimEnd()
        .split("\n")
        .map((line) => line.split(/ {2,}/)),
    ).toEqual([
      ["#", "key", "score", "distance", "text", "customer", "accountId"],
      Array(7).fill(expect.stringMatching(/^-+$/)),
      ["1", "a", measure, measure, TEXT, "acme", String(BIG_ID)],
      ["2", "d", measure, measure, "upload failed with ERR_CONN_RESET", "acme", "1"],
    ]);
  });

  it("lists the rows of --where when it has no text, fitted to the width, and says what it left out", async () => {
    const { run } = await served({ COLUMNS: "56" });
    expect(await run("--where", "customer = 'acme'", "--top-k", "2")).toEqual({
      code: 0,
      stdout:
        "#  key  text                                  customer\n" +
        "-  ---  ------------------------------------  --------\n" +
        "1  a    database connections exhausted        acme\n" +
        "2  b    database connections exhausted again  acme\n",
      stderr: expect.stringMatching(/^No room for 2 fields .*"opened".*--select\.\nMore rows may follow.*\n$/),
    });
  });

  it("passes name=value as a string and name:=value as JSON, and points out a likely mix-up", async () => {
    const { run, keys, post } = await served();
    await post(`${PATH}/update`, { keys: ["e"], set: { customer: "007" } });
    expect(
      await keys("--where", "customer = :c OR accountId = :id", "--param", "c=007", "--param", `id:=${BIG_ID}`),
    ).toEqual(["a", "e"]);
    expect(await keys("--where", "customer = :c", "--param", "c=x' OR '1'='1")).toEqual([]);
    const { stderr } = await run("--where", "accountId = :id", "--param", "id=7");
    expect(stderr).toContain('Parameter "id" is the string "7"; write := in place of =');
  });

  it.each([
    [["ERR_CONN_RESET", "--mode", "keyword"], ["d"]],
    [["--like", "a", "--max-distance", "0.2", "--effort", "exact"], ["b"]],
    [
      [TEXT, "--group-by", "customer", "--effort", "2.5"],
      ["a", "c", "e"],
    ],
    [["--rerank", TEXT, "--top-k", "1"], ["e"]],
    [
      [TEXT, "--mmr", "0.1", "--top-k", "2"],
      ["a", expect.stringMatching(/[de]/)],
    ],
    [[TEXT, "--mmr", "--top-k", "1", "--filter", '{"customer":"globex"}'], ["c"]],
  ])("with %j finds %j", async (args, expected) => {
    expect(await (await served()).keys(...args)).toEqual(expected);
  });

  it("searches the past with --as-of, and names the snapshot", async () => {
    const { run, call, post } = await served();
    const { id, timestamp } = (await call("PUT", `${PATH}/tags/before`)).body;
    await post(`${PATH}/delete`, { keys: ["a"] });
    for (const asOf of ["before", id, timestamp]) {
      expect(await run(TEXT, "--as-of", asOf, "--top-k", "1")).toMatchObject({
        stdout: expect.stringMatching(/^1 {2}a /m),
        stderr: `As of snapshot ${id}, made at ${timestamp}.\n`,
      });
    }
  });

  it("prints the plan after the hits, or in the JSON", async () => {
    const { run, post } = await served();
    await post(`${PATH}/flush`);
    const args = [TEXT, "--where", "opened > now() - interval '90 days'", "--explain"];
    const { plan } = JSON.parse((await run(...args, "--json")).stdout);
    const { stdout } = await run(...args);
    expect(stdout).toMatch(/^3 {2}d .*\n\nPlan: +hybrid, in [\d.]+ ms\nMatching: +3 rows\n/m);
    expect(stdout).toContain(`${plan.prunedFiles} of ${plan.files} files`);
    expect(stdout).toMatch(/^segment +plan +rows +files pruned.*\n[- ]+\n\S+ +exact +5 /m);
    for (const { stage } of plan.stages) expect(stdout).toMatch(new RegExp(`^${stage} +[\\d.]+ ms$`, "m"));
  });

  it("warns on stderr of a field that no row has, and fails on a syntax error", async () => {
    const { run } = await served();
    expect(await run(TEXT, "--where", "custmer = 'acme'")).toEqual({
      code: 0,
      stdout: "",
      stderr: expect.stringMatching(/^warning: .*the nearest name is "customer".*\nNo hits\.\n$/),
    });
    expect(await run(TEXT, "--where", "customer = = 1")).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/^error: .* 12\b.*\n$/),
    });
  });

  it.each([
    [[], "give a text to search for"],
    [["--param", "acme"], "name=text for a string"],
    [["--param", "c:=acme"], "After := give JSON"],
    [["--param", "c=1", "--param", "c=2"], 'Give "c" once'],
    [["--where", "a = 1", "--where", "b = 2"], "join the conditions with AND"],
    [["--select", "[1]"], "a JSON array of them"],
    [["--mode", "bm25"], "vector, keyword, hybrid"],
    [["--effort", "high"], '"exact"'],
    [["--max-distance", ""], "Give a number"],
    [["--mmr", "disk full"], "put the query's text before --mmr"],
  ])("with %j exits with 2 and one line", async (args, message) => {
    const { code, stderr } = await runSerac(["query", ...INDEX, ...args], { cwd: testFolder() });
    expect(stderr).toContain(message);
    expect([code, stderr.trimEnd().split("\n").length]).toEqual([2, 1]);
  });
});
