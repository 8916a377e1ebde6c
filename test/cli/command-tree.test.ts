// What every command must have. A new one is found here by itself.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { describe, expect, it } from "vitest";
import { buildProgram } from "../../src/cli/program.js";
import { ROOT } from "./run-serac.js";

/** Its stdout is a protocol's. */
const WITHOUT_RESULT = ["serac mcp"];

function treeOf(command: Command, path = command.name()): { path: string; command: Command }[] {
  return [{ path, command }, ...command.commands.flatMap((child) => treeOf(child, `${path} ${child.name()}`))];
}

function examplesOf(command: Command): string[] {
  let help = "";
  command.configureOutput({ writeOut: (text) => void (help += text) }).outputHelp();
  return help.split("\nExamples:\n")[1]?.trimEnd().split("\n") ?? [];
}

/** As a shell would split it, up to a redirection or a pipe. */
function wordsOf(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? [];
  const end = words.findIndex((word) => word === ">" || word === "|");
  return words.slice(0, end < 0 ? undefined : end).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** The path of the command that the line would run. It rejects if the line is refused. */
async function commandOf(line: string): Promise<string | undefined> {
  const [name, ...words] = wordsOf(line);
  const program = buildProgram();
  let chosen: string | undefined;
  for (const { path, command } of treeOf(program, name)) {
    if (command.commands.length === 0) command.action(() => void (chosen = path));
  }
  await program.parseAsync(words, { from: "user" });
  return chosen;
}

describe.each(treeOf(buildProgram()))("$path", ({ path, command }) => {
  it("has help on itself and on each flag, and examples that it takes", async () => {
    expect([command.description(), ...command.options.map(({ description }) => description)]).not.toContain("");
    const examples = examplesOf(command);
    expect(examples).not.toEqual([]);
    for (const example of examples) expect(`${await commandOf(example)} `, example).toMatch(new RegExp(`^${path} `));
  });

  if (command.commands.length === 0 && !WITHOUT_RESULT.includes(path)) {
    it("takes --json", () => expect(command.options.map(({ flags }) => flags)).toContain("--json"));
  }
});

it("lists every command in the manual", () => {
  const manual = readFileSync(join(ROOT, "docs/cli.md"), "utf8");
  const names = buildProgram().commands.map((command) => command.name());
  expect(names.filter((name) => !manual.includes(`| [\`${name}\`](`))).toEqual([]);
});
