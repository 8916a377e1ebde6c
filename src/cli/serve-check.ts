// What can be known of a server's settings without its store, and without writing anything.
import { access, constants, stat } from "node:fs/promises";
import { dirname, resolve, sep } from "node:path";
import type { Command } from "commander";
import { messageOf, quote, refuse } from "../base/errors.js";
import { readDefinitions } from "../engine/open-engine.js";
import { openStore } from "../storage/open-store.js";
import { effectiveSettings, formatSettings } from "./config/effective-settings.js";
import { engineOptionsOf } from "./engine-options.js";
import { printJson } from "./print-json.js";
import { Reporter } from "./reporter.js";
import type { ServeFlags } from "./serve-command.js";

export async function checkSettings(flags: ServeFlags): Promise<void> {
  const options = engineOptionsOf(flags, new Reporter());
  await readDefinitions(options);
  // This only parses the location.
  const store = await openStore(flags.store, options.s3);
  const storeFolder = store.localPath && dirname(store.localPath("key"));
  await store.close();
  if (flags.modelFolder !== undefined && !(await isFolder(flags.modelFolder)))
    refuse(`there is no folder ${quote(flags.modelFolder)}; correct --model-folder`);
  if (flags.auditLog !== undefined) await checkAuditPath(flags.auditLog, storeFolder);
}

export function printSettings(command: Command, warnings: readonly string[]): void {
  const settings = effectiveSettings(command);
  const reporter = new Reporter();
  for (const warning of warnings) reporter.warn(warning);
  if (command.getOptionValue("json")) printJson({ settings, warnings });
  else process.stdout.write(formatSettings(settings));
}

async function checkAuditPath(path: string, storeFolder: string | undefined): Promise<void> {
  const subject = `cannot write the audit log ${quote(path)}`;
  if (storeFolder !== undefined && resolve(path).startsWith(storeFolder + sep))
    refuse(`${subject}: it would lie within the store, whose files are all Serac's own`);
  const stats = await stat(path).catch(() => undefined);
  if (stats?.isDirectory()) refuse(`${subject}: it is a folder; name a file`);
  await access(stats ? path : dirname(path), constants.W_OK).catch((error: unknown) =>
    refuse(`${subject}: ${messageOf(error)}`),
  );
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() === true;
}
