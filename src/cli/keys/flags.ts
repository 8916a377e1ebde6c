import { type Command, InvalidArgumentError, type Option } from "commander";
import { type Grant, RIGHTS } from "../../access/caller.js";
import { checkGrants } from "../../access/grants.js";
import { messageOf } from "../../base/errors.js";
import { MS_PER_DAY, parseInstant } from "../../base/instants.js";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import type { Scope } from "../../engine/access-operations.js";
import { parseFilter, setting } from "../flags.js";

export interface ScopeFlags {
  /** False for --no-labels. */
  readonly labels?: readonly string[] | false;
  readonly filter?: JsonObject;
}

const UNIT_MS: Readonly<Record<string, number>> = { m: 60_000, h: 3_600_000, d: MS_PER_DAY };

export function masterKeySetting(): Option {
  return setting("--master-key-file <file>", "holds the key that seals the keys' secrets; or set SERAC_MASTER_KEY");
}

export function addScopeFlags(command: Command): Command {
  const conflict = (): never => command.error("error: give --labels or --no-labels, not both");
  const addLabels = (text: string, earlier: ScopeFlags["labels"]): string[] => {
    const labels = text.split(",").map((label) => label.trim());
    if (labels.includes("")) throw new InvalidArgumentError("Give labels with commas between them, or --no-labels.");
    return earlier === false ? conflict() : [...(earlier ?? []), ...labels];
  };
  // It runs before commander's own listener, which would let the later flag win.
  command.on("option:no-labels", () => command.getOptionValue("labels") && conflict());
  return command
    .option("--labels <labels>", "of what has a security label, show only these; with commas between them", addLabels)
    .option("--no-labels", "show only what has no security label")
    .option("--filter <json>", "show only the rows that pass this S3 Vectors filter", parseTenantFilter);
}

export function scopeOf({ labels, filter }: ScopeFlags): Scope {
  return { ...(labels !== undefined && { labels: labels || [] }), ...(filter && { filter }) };
}

/** A second one would replace the first, and so show more than was meant. */
function parseTenantFilter(text: string, earlier: JsonObject | undefined): JsonObject {
  if (earlier) throw new InvalidArgumentError('Give one filter; join several with "$and".');
  const filter = parseFilter(text);
  if (isJsonObject(filter)) return filter;
  throw new InvalidArgumentError(`Give an object, such as '{"tenant":"acme"}'.`);
}

export function addGrant(text: string, earlier: readonly Grant[] = []): Grant[] {
  const [, name, bucket, index] = /^(\w+)(?::([^/]+)(?:\/([^/]+))?)?$/.exec(text) ?? [];
  const right = RIGHTS.find((each) => each === name?.toLowerCase());
  if (!right)
    throw new InvalidArgumentError("Give read, write or admin, alone or as in read:bucket or write:bucket/index.");
  try {
    return checkGrants([...earlier, { right, bucket, index }]);
  } catch (error) {
    throw new InvalidArgumentError(`The ${messageOf(error)}.`);
  }
}

/** Gives an ISO time. */
export function parseExpiry(text: string): string {
  const [, count, unit] = /^(\d{1,5})([mhd])$/.exec(text) ?? [];
  if (unit !== undefined) return new Date(Date.now() + Number(count) * UNIT_MS[unit]!).toISOString();
  if (parseInstant(text) !== undefined) return text;
  throw new InvalidArgumentError("Give a time from now, such as 30m, 12h or 90d, or an ISO time.");
}
