import { readFileSync } from "node:fs";
import { messageOf, quote, refuse } from "../base/errors.js";

/** The key itself has no flag, since every user of a machine can see a command line. An empty variable counts as unset. */
export function masterKeyOf({ masterKeyFile }: { readonly masterKeyFile?: string }): string | undefined {
  const inVariable = process.env.SERAC_MASTER_KEY || undefined;
  if (!masterKeyFile) return inVariable;
  if (inVariable !== undefined) refuse("give SERAC_MASTER_KEY or --master-key-file, not both");
  try {
    return readFileSync(masterKeyFile, "utf8");
  } catch (error) {
    return refuse(`cannot read the master key in ${quote(masterKeyFile)}: ${messageOf(error)}`);
  }
}
