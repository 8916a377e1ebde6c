import { parsePolicy, type PolicyHolder } from "../../access/parse-policy.js";
import { hasCode } from "../../base/errors.js";
import type { Permit } from "./permit.js";

/** Refuses, through `refuse`, a policy that cannot be enforced. Otherwise gives what its author should know, if anything. */
export function checkNewPolicy(
  permit: Permit,
  text: string,
  holder: PolicyHolder,
  refuse: (problem: string) => never,
): string | undefined {
  try {
    const { isOpenToAllKeys } = parsePolicy(text, holder);
    const open = 'the principal "*" stands for every key of this server; a request without a key is still refused';
    return notEnforced(permit) ?? (isOpenToAllKeys ? open : undefined);
  } catch (error) {
    if (!hasCode(error, "invalid")) throw error;
    return refuse(error.message);
  }
}

export function notEnforced({ caller }: Permit): string | undefined {
  if (caller.keyId !== undefined) return undefined;
  return "the policy is stored but not enforced: this server has no keys, so it lets every caller do everything";
}
