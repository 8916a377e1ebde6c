import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { allSettingsOf, settingsOf } from "../../src/cli/config/settings.js";
import { SECRET_VARIABLES, unknownVariables } from "../../src/cli/config/variables.js";
import { buildProgram } from "../../src/cli/program.js";
import { testFolder } from "../support/engines.js";
import { ROOT, runSerac } from "./run-serac.js";

const QUERY = ["query", "text", "--index", "demo/docs"];

/** The flags that the command would run with. */
async function flagsOf(content: string | Buffer, words = ["serve"], env: Record<string, string> = {}) {
  const folder = testFolder();
  const path = join(folder, "serac.yaml");
  writeFileSync(path, content);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const program = buildProgram();
  const command = program.commands.find((each) => each.name() === words[0])!;
  command.configureOutput({ outputError() {} }).action(() => {});
  await program.parseAsync([...words, "--config", path], { from: "user" });
  return { ...command.opts(), folder } as Record<string, unknown> & { folder: string };
}

describe("a configuration file", () => {
  it("gives way to a variable, and that to a flag", async () => {
    const file = "log-level: WARN\nport: 1\nopen-indexes: 1\nmemory-budget: 1KiB\nallow-location: [/a, /b]";
    const env = { SERAC_PORT: "2", SERAC_OPEN_INDEXES: "2" };
    expect(await flagsOf(file, ["serve", "--port", "3", "--allow-location", "/c"], env)).toMatchObject({
      logLevel: "warn",
      port: 3,
      openIndexes: 2,
      memoryBudget: 1024,
      allowLocation: ["/c"],
      host: "127.0.0.1",
    });
  });

  it("serves other commands too, and the stronger of a store and an endpoint wins", async () => {
    const file = "port: 1\nstore: /data\nendpoint: http://127.0.0.1:1";
    expect(await flagsOf(file, QUERY)).toMatchObject({ endpoint: "http://127.0.0.1:1" });
    expect(await flagsOf(file, QUERY, { SERAC_STORE: "/other" })).toMatchObject({
      store: "/other",
      endpoint: undefined,
    });
  });

  it("has paths that are relative to itself", async () => {
    const flags = await flagsOf("store: data\naudit-log: ~/a.jsonl\nallow-location:\n  - ./lake\n  - s3://lake/a");
    expect(flags).toMatchObject({
      store: join(flags.folder, "data"),
      auditLog: join(homedir(), "a.jsonl"),
      allowLocation: [join(flags.folder, "lake"), "s3://lake/a"],
    });
  });

  const PLAIN = "# Ours\nport: 80 # low\n\nchat-model: 'é 1.10'\nchat-url: http://127.0.0.1:1/v1\n";
  it.each([
    ["YAML", PLAIN],
    ["a BOM and CRLF", `\ufeff${PLAIN.replaceAll("\n", "\r\n")}`],
    ["UTF-16", Buffer.from(`\ufeff${PLAIN}`, "utf16le")],
    [
      "JSON with tabs and a comment",
      '{\n\t// Ours\n\t"port":80,\n\t"chat-model":"é 1.10",\n\t"chat-url":"http://127.0.0.1:1/v1",\n}',
    ],
  ])("may be %s", async (_, content) => {
    expect(await flagsOf(content)).toMatchObject({ port: 80, chatModel: "é 1.10", chatUrl: "http://127.0.0.1:1/v1" });
  });

  it.each(["# nothing yet\n", "---\n"])("may be as empty as %j", async (content) => {
    expect(await flagsOf(content)).toMatchObject({ port: 7420 });
  });

  it.each([
    ["port: 1\nlogLevel: info", 'line 2: there is no setting "logLevel"; the nearest name is "log-level"'],
    ["port: many", 'line 1: "port" is invalid. Give a whole number from 0 to 65535.'],
    ["log-level: loud", "Allowed choices are debug, info"],
    ["endpoint: nowhere", '"endpoint" is invalid'],
    ["port: [1, 2]", "takes one value"],
    ["\n", "is empty"],
    ["store: /data // ours", 'a comment begins with "#"'],
    ["store:", '"store" has no value'],
    ["store: ~", '"store" has no value'],
    ["store: ${HOME}/data", "Variables are not expanded"],
    ["log:\n  level: info", '"log" must have a plain value'],
    ["port: 1\nport: 2", "line 2: this setting is given twice"],
    ["port = 1", 'such as "port: 7420"'],
    ["port: 1\n---\nhost: a", "line 2: this is not valid"],
    ['store: "C:\\data"', "use single quotes"],
    ["config: other.yaml", 'there is no setting "config"'],
    ["chat-api-key: canary", "secrets are read from variables alone"],
    ["chat-model: a", "--chat-model needs --chat-url"],
    [Buffer.from("store: café", "latin1"), "is not UTF-8"],
  ])("is refused for %j", async (content, words) => {
    await expect(flagsOf(content)).rejects.toThrow(words);
  });
});

it("warns of a variable that is no setting, but not of those that Kubernetes adds", () => {
  const env = { SERAC_PROT: "1", SERAC_ENDPOINT: "1", SERAC_SERVICE_HOST: "1", SERAC_PORT_80_TCP: "1", HOME: "1" };
  expect(unknownVariables(buildProgram(), env)).toEqual([
    'the variable SERAC_PROT is no setting; the nearest name is "SERAC_PORT"',
  ]);
});

it("knows every variable that the product reads", () => {
  const files = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".ts"),
  );
  const names = files.flatMap(
    (name) => readFileSync(join(ROOT, "src", name), "utf8").match(/\bSERAC_[A-Z0-9_]*[A-Z]\b/g) ?? [],
  );
  // A parent sets this one for its child.
  const env = Object.fromEntries(names.filter((name) => name !== "SERAC_WATCHDOG").map((name) => [name, "1"]));
  expect(unknownVariables(buildProgram(), env)).toEqual([]);
});

describe("serac serve", () => {
  it("prints its settings and their sources with --check, but no secret, and makes nothing", async () => {
    const cwd = testFolder();
    mkdirSync(join(cwd, "etc"));
    writeFileSync(
      join(cwd, "etc/serac.yaml"),
      "audit-log: audit\ns3-endpoint: http://me:canary@127.0.0.1:1/?key=canary",
    );
    const env = { SERAC_CONFIG: "etc/serac.yaml", SERAC_CHAT_API_KEY: "canary", SERAC_PROT: "1" };
    const { stdout, stderr, code } = await runSerac(["serve", "--check", "--port", "9"], { cwd, env });
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^warning: the variable SERAC_PROT/)]);
    for (const line of [
      /^port +flag +9$/m,
      /^audit-log +file +\S+etc\/audit$/m,
      /^SERAC_CHAT_API_KEY +variable/m,
      /^log-level +default +info$/m,
    ])
      expect(stdout).toMatch(line);
    expect(stdout).not.toContain("canary");
    expect(readdirSync(cwd, { recursive: true })).toEqual(["etc", "etc/serac.yaml"]);
  });

  it.each([
    [["--config", "none.yaml"], 2, "cannot read the configuration file"],
    [["--host", "0.0.0.0", "--check"], 1, "the store has no keys"],
    [["--audit-log", "serac-data/audit"], 1, "within the store"],
    [["--allow-location", "ftp://a"], 1, "cannot allow the location"],
  ])("refuses %j before it makes a store", async (words, code, message) => {
    const cwd = testFolder();
    expect(await runSerac(["serve", "--port", "0", ...words], { cwd })).toMatchObject({
      code,
      stderr: expect.stringContaining(message),
    });
    expect(readdirSync(cwd)).toEqual([]);
  });
});

it("has a row in the manual for each setting, with its default", () => {
  const manual = readFileSync(join(ROOT, "docs/operations.md"), "utf8").split("\n### Settings\n")[1].split("\n#")[0];
  const rows = new Map(
    [...manual.matchAll(/^\| `([a-z0-9-]+)` \|([^|]*)\|/gm)].map(([, name, usual]) => [name, usual]),
  );
  const program = buildProgram();
  expect([...rows.keys()].sort()).toEqual([...new Set(allSettingsOf(program).map((option) => option.name()))].sort());
  for (const option of settingsOf(program.commands.find((command) => command.name() === "serve")!)) {
    const usual = option.defaultValue ?? /by default ([\d~]\S*)$/.exec(option.description)?.[1];
    if (usual !== undefined) expect(rows.get(option.name()), option.name()).toContain(`\`${usual}\``);
  }
  for (const name of SECRET_VARIABLES) expect(manual).toContain(`\`${name}\``);
});
