// Reads a policy in AWS's language. What would not be enforced as its author meant it is refused, and named.
import { KIB } from "../base/bytes.js";
import { messageOf, quote, refuse } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../base/json.js";
import { suggestName } from "../base/nearest-name.js";
import { ACTION_NAMES, type ActionName, isOnBucket, isOnItem, type Service, serviceOf } from "./actions.js";
import { parseCondition } from "./conditions.js";
import { isKeyId } from "./credentials.js";
import { type Fail, type Policy, resourceName, type Statement } from "./policy.js";
import { compileWildcard, type Wildcard } from "./wildcard.js";

/** What a policy is attached to. */
export interface PolicyHolder {
  readonly service: Service;
  readonly bucket: string;
  readonly tableId?: string;
}

const MAX_BYTES: Readonly<Record<Service, number>> = { s3: 20 * KIB, s3vectors: 64 * KIB, s3tables: 20 * KIB };
const VERSIONS = ["2012-10-17", "2008-10-17"];
const NEGATABLE = ["Principal", "Action", "Resource"];
const ELEMENTS = ["Sid", "Effect", "Condition", ...NEGATABLE.flatMap((element) => [element, `Not${element}`])];
const ACCOUNT = /^(?:000000000000|arn:aws[a-z-]*:iam::000000000000:root)$/;
const USER = /^arn:aws[a-z-]*:iam::\d{12}:user\/(.*)$/s;
/** One store is one account in every region, so those parts are passed over. */
const ARN = /^arn:[^:]*:([^:]*):[^:]*:[^:]*:(.+)$/s;

/** A refusal's message goes on from "the policy". */
export function parsePolicy(text: string, holder: PolicyHolder): Policy {
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_BYTES[holder.service]) refuse(`has ${bytes} bytes; the limit is ${MAX_BYTES[holder.service]}`);
  const document = documentOf(text);
  const unknown = Object.keys(document).find((name) => !["Version", "Id", "Statement"].includes(name));
  const given = [document.Statement ?? []].flat();
  if (given.length === 0) refuse('must be a policy document: a JSON object with at least one "Statement"');
  if (unknown !== undefined) refuse(`has the unknown element ${quote(unknown)}`);
  if (document.Version !== undefined && !VERSIONS.some((version) => version === document.Version))
    refuse(`has a "Version" other than "${VERSIONS[0]}"`);
  const statements = given.map((statement, i) => statementOf(isJsonObject(statement) ? statement : {}, i, holder));
  return { statements, isOpenToAllKeys: statements.some((one) => one.effect === "Allow" && one.isAbout("")) };
}

function documentOf(text: string): JsonObject {
  let document: Json;
  try {
    document = parseJson(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    refuse(`is not valid JSON: ${messageOf(error)}`);
  }
  return isJsonObject(document) ? document : {};
}

function statementOf(given: JsonObject, at: number, holder: PolicyHolder): Statement {
  const name = `statement ${typeof given.Sid === "string" && given.Sid ? quote(given.Sid) : at + 1}`;
  const fail: Fail = (problem, advice = "") => refuse(`${problem} in ${name}${advice}`);
  const { Effect: effect } = given;
  if (effect !== "Allow" && effect !== "Deny") fail('needs an "Effect" of "Allow" or "Deny"');
  const action = clauseOf(given, "Action", fail);
  const unknown = Object.keys(given).find((element) => !ELEMENTS.includes(element));
  if (unknown !== undefined) fail(`has the unknown element ${quote(unknown)}`, suggestName(unknown, ELEMENTS));

  const known = ACTION_NAMES.filter((one) => serviceOf(one) === holder.service);
  const named = new Set(textsOf(action, fail).flatMap((pattern) => actionsOf(pattern, known, fail)));
  const actions = known.filter((one) => named.has(one) !== action.isNegated);
  const isAbout = principalOf(clauseOf(given, "Principal", fail), effect, fail);
  const resource = clauseOf(given, "Resource", fail);
  const resources = textsOf(resource, fail).map((arn) => resourceOf(arn, holder, fail));
  if (!resource.isNegated) checkApplies(actions, resources, holder, fail);
  const condition = given.Condition === undefined ? undefined : parseCondition(given.Condition, fail);
  const exceptsResources = resource.isNegated;
  return { name, effect, isAbout, actions: new Set(actions), resources, exceptsResources, condition };
}

interface Clause {
  readonly element: string;
  readonly value: Json;
  readonly isNegated: boolean;
}

function clauseOf(statement: JsonObject, element: string, fail: Fail): Clause {
  const [plain, negated] = [statement[element], statement[`Not${element}`]];
  if (plain !== undefined && negated !== undefined) fail(`has both "${element}" and "Not${element}"`);
  const value =
    plain ?? negated ?? fail(`needs ${element === "Action" ? "an" : "a"} "${element}" or a "Not${element}"`);
  return { element: plain === undefined ? `Not${element}` : element, value, isNegated: plain === undefined };
}

function textsOf({ element, value }: Pick<Clause, "element" | "value">, fail: Fail): string[] {
  const texts = [value].flat();
  if (texts.length > 0 && texts.every((text) => typeof text === "string")) return texts;
  return fail(`needs a string or a list of strings as "${element}"`);
}

function wildcardOf(pattern: string, fail: Fail): Wildcard {
  try {
    if (pattern.isWellFormed()) return compileWildcard(pattern);
  } catch {
    fail(`has the pattern ${quote(pattern)}`, '; a part with "?" between two "*" may have 256 characters');
  }
  return fail(`has the pattern ${quote(pattern)}`, ", which is not valid Unicode");
}

/** A mistyped action would deny nothing. */
function actionsOf(pattern: string, known: readonly ActionName[], fail: Fail): ActionName[] {
  const { matches } = wildcardOf(pattern.toLowerCase(), fail);
  const found = known.filter((action) => matches(action.toLowerCase()));
  if (found.length > 0) return found;
  return fail(`has the action ${quote(pattern)}`, `, which Serac does not enforce here${suggestName(pattern, known)}`);
}

function principalOf({ element, value, isNegated }: Clause, effect: string, fail: Fail): Statement["isAbout"] {
  if (isNegated && effect === "Allow") fail('has "NotPrincipal" with "Allow"', '; name the keys in "Principal"');
  const byKind = value === "*" ? { AWS: "*" } : value;
  if (!isJsonObject(byKind)) fail(`needs a "${element}" of "*" or {"AWS": <key ids>}`);
  const kind = Object.keys(byKind).find((name) => name !== "AWS");
  if (kind !== undefined) fail(`has a principal of the kind ${quote(kind)}`, '; Serac knows only keys, under "AWS"');
  const keyIds = new Set<string>();
  let isEveryKey = false;
  for (const principal of textsOf({ element: `${element}.AWS`, value: byKind.AWS ?? null }, fail)) {
    const keyId = USER.exec(principal)?.[1] ?? principal;
    if (isKeyId(keyId)) keyIds.add(keyId);
    else if (principal === "*") isEveryKey = true;
    // As at AWS, the account is every key to a Deny, but an Allow or an exception leaves each key to its own grants.
    else if (ACCOUNT.test(principal)) isEveryKey ||= effect === "Deny" && !isNegated;
    else {
      const forms = 'a key\'s id, "arn:aws:iam::000000000000:user/<key id>" or "*"';
      fail(`has the principal ${quote(principal)}`, `, which is no key; give ${forms}`);
    }
  }
  return (keyId) => (isEveryKey || keyIds.has(keyId)) !== isNegated;
}

function resourceOf(arn: string, holder: PolicyHolder, fail: Fail): Wildcard {
  if (arn.includes("${")) fail(`has a variable in ${quote(arn)}`, "; Serac fills in none");
  const [, service, name = ""] = arn === "*" ? [arn, holder.service, arn] : (ARN.exec(arn) ?? []);
  const pattern = service === holder.service ? wildcardOf(name, fail) : undefined;
  if (pattern && (namesBucket(pattern, holder) || namesItems(pattern, holder))) return pattern;
  const own = resourceName(holder.service, holder.bucket, holder.tableId);
  const place = holder.service === "s3" ? "::" : ":<region>:000000000000";
  return fail(`has the resource ${quote(arn)}`, `, which is not within arn:aws:${holder.service}${place}:${own}`);
}

function namesBucket(pattern: Wildcard, { service, bucket, tableId }: PolicyHolder): boolean {
  return tableId === undefined && pattern.matches(resourceName(service, bucket));
}

function namesItems(pattern: Wildcard, { service, bucket, tableId }: PolicyHolder): boolean {
  const name = resourceName(service, bucket, tableId ?? "");
  return tableId === undefined ? pattern.matchesSome(name) : pattern.matches(name);
}

/** A Deny of s3:GetObject on a bucket's own ARN would deny nothing. */
function checkApplies(actions: ActionName[], resources: Wildcard[], holder: PolicyHolder, fail: Fail): void {
  if (actions.some(isOnBucket) && resources.some((pattern) => namesBucket(pattern, holder))) return;
  if (actions.some(isOnItem) && resources.some((pattern) => namesItems(pattern, holder))) return;
  const items = resourceName(holder.service, holder.bucket, "*");
  fail("has no action that applies to a resource", `; the ARN of what lies in the bucket ends in ":${items}"`);
}
