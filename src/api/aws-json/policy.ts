import type { PolicyHolder } from "../../access/parse-policy.js";
import { checkNewPolicy, notEnforced } from "../rights/new-policy.js";
import { refuseField } from "./invalid-fields.js";
import type { Call } from "./operation.js";

/** `path` is the member that holds the policy. */
export async function putPolicy(
  call: Call,
  { policy, path, holder }: { policy: string; path: string; holder: PolicyHolder },
  store: () => Promise<void>,
): Promise<void> {
  const warning = checkNewPolicy(call.permit, policy, holder, (problem) => refuseField(path, problem));
  await store();
  if (warning === undefined) return;
  call.warn(warning);
  call.notify(warning);
}

export function warnIfNotEnforced(call: Call): void {
  const warning = notEnforced(call.permit);
  if (warning !== undefined) call.warn(warning);
}
