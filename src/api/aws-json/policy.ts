// Policies are kept for the tools that set and read them. Nothing enforces them, and every answer says so.
import { messageOf } from "../../base/errors.js";
import { isJsonObject, type Json, parseJson } from "../../base/json.js";
import { refuseField } from "./invalid-fields.js";

export function notEnforced(resource: string): string {
  return `the policy of ${resource} is stored but not enforced: Serac checks no credentials`;
}

export function checkPolicy(policy: string, path: string, maxBytes: number): void {
  const refuse = (problem: string): never => refuseField(path, problem);
  const bytes = Buffer.byteLength(policy);
  if (bytes > maxBytes) refuse(`has ${bytes} bytes; the limit is ${maxBytes}`);
  let document: Json = null;
  try {
    document = parseJson(policy);
  } catch (error) {
    refuse(`is not valid JSON: ${messageOf(error)}`);
  }
  const given = isJsonObject(document) ? (document.Statement ?? []) : [];
  const statements = Array.isArray(given) ? given : [given];
  if (statements.length === 0) refuse('must be a policy document: a JSON object with at least one "Statement"');
  for (const [i, statement] of statements.entries()) {
    const { Effect, Action, NotAction } = isJsonObject(statement) ? statement : {};
    if (Effect !== "Allow" && Effect !== "Deny") refuse(`needs an "Effect" of "Allow" or "Deny" in statement ${i + 1}`);
    if (!Action && !NotAction) refuse(`needs an "Action" or a "NotAction" in statement ${i + 1}`);
  }
}
