import { printJson } from "../print-json.js";
import { countOf } from "../terminal-text.js";
import type { KeyFlags } from "./commands.js";
import { withKeyring } from "./with-keyring.js";

export async function seal(flags: KeyFlags): Promise<void> {
  const sealed = await withKeyring(flags, (keys) => keys.seal());
  if (flags.json) printJson({ sealed });
  else process.stdout.write(`Sealed ${countOf(sealed, "secret")}.\n`);
}
