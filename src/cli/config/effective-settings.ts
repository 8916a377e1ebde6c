import type { Command } from "commander";
import type { Json } from "../../base/json.js";
import { printable } from "../terminal-text.js";
import { settingsOf } from "./settings.js";
import { SECRET_VARIABLES } from "./variables.js";

export interface EffectiveSetting {
  /** Null where the default is worked out later, or there is none. */
  readonly value: Json;
  readonly source: string;
}

const SOURCES: Readonly<Record<string, string>> = { cli: "flag", env: "variable", config: "file" };
const HIDDEN = "(hidden)";

/** By name. Of a secret it tells only that it is set. */
export function effectiveSettings(command: Command): Record<string, EffectiveSetting> {
  const settings: Record<string, EffectiveSetting> = {};
  for (const option of settingsOf(command)) {
    const key = option.attributeName();
    const source = SOURCES[command.getOptionValueSource(key) ?? ""] ?? "default";
    settings[option.name()] = { value: withoutSecrets(command.getOptionValue(key) ?? null), source };
  }
  for (const name of SECRET_VARIABLES) if (process.env[name]) settings[name] = { value: HIDDEN, source: "variable" };
  return settings;
}

export function formatSettings(settings: Record<string, EffectiveSetting>): string {
  const width = Math.max(...Object.keys(settings).map((name) => name.length));
  return Object.entries(settings)
    .map(([name, { value, source }]) => `${name.padEnd(width)}  ${source.padEnd(8)}  ${[value].flat().join(", ")}`)
    .map((line) => `${printable(line).trimEnd()}\n`)
    .join("");
}

/** A URL may carry a password, or a key in its query. */
function withoutSecrets(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutSecrets);
  if (typeof value !== "string" || !/^https?:\/\//i.test(value)) return value;
  return value.replace(/\?.*/s, `?${HIDDEN}`).replace(/\/\/.*@/s, `//${HIDDEN}@`);
}
