import { quote } from "../../base/errors.js";
import type { EmbeddingPolicy } from "../../objects/policy-record.js";

/** Why a policy leaves a key out, if it does. Suffixes match in any letter case. */
export function exclusionOf({ prefix, suffixes, excludeSuffixes }: EmbeddingPolicy, key: string): string | undefined {
  const lowerKey = key.toLowerCase();
  const ends = (suffix: string): boolean => lowerKey.endsWith(suffix.toLowerCase());
  if (!key.startsWith(prefix)) return `outside the policy: its key does not begin with ${quote(prefix)}`;
  if (suffixes.length > 0 && !suffixes.some(ends)) return "outside the policy: its key has none of the suffixes";
  const excluded = excludeSuffixes.find(ends);
  return excluded === undefined ? undefined : `outside the policy: keys that end in ${quote(excluded)} are excluded`;
}
