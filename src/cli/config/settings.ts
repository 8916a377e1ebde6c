// A setting is an option with a variable. Its value comes from a flag, that variable, the configuration file, or its default.
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { type Command, InvalidArgumentError, type Option } from "commander";
import { hasCode, quote, refuse } from "../../base/errors.js";
import { suggestName } from "../../base/nearest-name.js";
import { setting } from "../flags.js";
import type { Entry } from "./config-file.js";

const TRUTHS: Readonly<Record<string, boolean>> = {
  true: true,
  yes: true,
  on: true,
  1: true,
  false: false,
  no: false,
  off: false,
  0: false,
};
const PATH_FLAG = /<(?:file|folder|location)>/;
const HAS_SCHEME = /^(?:[a-z][a-z0-9+.-]*:\/\/|file:\/)/i;

export function settingsOf(command: Command): Option[] {
  return command.options.filter(({ envVar }) => envVar !== undefined);
}

export function allSettingsOf(program: Command): Option[] {
  return [...settingsOf(program), ...program.commands.flatMap(allSettingsOf)];
}

/** Gives `--config` to each command that has settings. Call it once all commands are there. */
export function addConfigFile(program: Command): void {
  const addFlag = (command: Command): void => {
    if (settingsOf(command).length > 0)
      command.addOption(setting("--config <file>", "settings in YAML or JSON; flags and variables overrule it"));
    command.commands.forEach(addFlag);
  };
  addFlag(program);
  // The program's hooks run before a command's own, which therefore see the file's values.
  program.hook("preAction", async (_, command) => {
    try {
      readSwitchVariables(command);
      const path: string | undefined = command.getOptionValue("config");
      if (path !== undefined) await applyFile(path, command, program);
    } catch (error) {
      if (!hasCode(error, "invalid")) throw error;
      command.error(`error: ${error.message}`);
    }
  });
}

/** Commander takes any value for true, even "false". */
function readSwitchVariables(command: Command): void {
  for (const option of settingsOf(command)) {
    const key = option.attributeName();
    if (!option.isBoolean() || command.getOptionValueSource(key) !== "env") continue;
    command.setOptionValueWithSource(key, truthOf(process.env[option.envVar!]!, option.envVar!), "env");
  }
}

/** One file may serve all commands, so the settings of the others are checked and passed over. */
async function applyFile(path: string, command: Command, program: Command): Promise<void> {
  const { readConfigFile } = await import("./config-file.js");
  const own = settingsOf(command);
  const known = [...own, ...allSettingsOf(program)].filter((option) => option.name() !== "config");
  for (const entry of await readConfigFile(path)) {
    const option = known.find((each) => each.name() === entry.name) ?? refuseName(entry, known);
    const value = valueOf(option, entry, dirname(resolve(path)));
    const key = option.attributeName();
    if (own.includes(option) && (command.getOptionValueSource(key) ?? "default") === "default")
      command.setOptionValueWithSource(key, value, "config");
  }
}

function refuseName({ name, place }: Entry, known: readonly Option[]): never {
  const advice = /(?:api|master|access).?key|secret|password/i.test(name)
    ? "; secrets are read from variables alone"
    : suggestName(
        name.replace(/^(?:--|SERAC_)/, ""),
        known.map((option) => option.name()),
      );
  refuse(`${place}: there is no setting ${quote(name)}${advice}`);
}

function valueOf(option: Option, { name, place, texts, isList }: Entry, folder: string): unknown {
  const subject = `${place}: ${quote(name)}`;
  const parse = (earlier: unknown, text: string): unknown => {
    if (option.isBoolean()) return truthOf(text, subject);
    try {
      const given = PATH_FLAG.test(option.flags) ? pathFrom(folder, text) : text;
      return option.parseArg ? option.parseArg(given, earlier) : given;
    } catch (error) {
      if (!(error instanceof InvalidArgumentError)) throw error;
      return refuse(`${subject} is invalid. ${error.message}`);
    }
  };
  if (isList && !option.description.endsWith("repeatable")) refuse(`${subject} takes one value, not a list`);
  return texts.reduce(parse, undefined);
}

function truthOf(text: string, subject: string): boolean {
  const word = text.toLowerCase();
  return Object.hasOwn(TRUTHS, word) ? TRUTHS[word]! : refuse(`${subject} must be true or false`);
}

/** No shell has been at it. */
function pathFrom(folder: string, text: string): string {
  if (/\$\{|^\$[A-Za-z_]/.test(text)) throw new InvalidArgumentError("Variables are not expanded here.");
  if (HAS_SCHEME.test(text)) return text;
  return /^~[/\\]/.test(text) ? join(homedir(), text.slice(1)) : resolve(folder, text);
}
