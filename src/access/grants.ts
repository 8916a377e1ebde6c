import { quote, refuse, SeracError } from "../base/errors.js";
import { checkName } from "../vectors/check-input.js";
import { type Grant, type Resource, type Right, RIGHTS } from "./caller.js";

const MAX_GRANTS = 100;

export function allows(grants: readonly Grant[], right: Right, { bucket, index }: Resource): boolean {
  const rank = RIGHTS.indexOf(right);
  return grants.some(
    (grant) =>
      RIGHTS.indexOf(grant.right) >= rank &&
      (grant.bucket === undefined || grant.bucket === bucket) &&
      (grant.index === undefined || grant.index === index),
  );
}

/** As the command line takes it: `admin`, `write:bucket` or `read:bucket/index`. */
export function describeGrant({ right, bucket, index }: Grant): string {
  return `${right}${bucket === undefined ? "" : `:${bucket}`}${index === undefined ? "" : `/${index}`}`;
}

/** Checks what came from outside. */
export function checkGrants(grants: readonly Grant[]): Grant[] {
  if (grants.length > MAX_GRANTS) refuse(`there are ${grants.length} grants; the limit is ${MAX_GRANTS}`);
  return grants.map(({ right, bucket, index }) => {
    if (!RIGHTS.includes(right)) refuse(`a right is read, write or admin, not ${quote(right)}`);
    if (bucket !== undefined) checkName("bucket", bucket);
    if (index === undefined) return bucket === undefined ? { right } : { right, bucket };
    checkName("index", index);
    return { right, bucket: bucket ?? refuse(`the grant on index ${quote(index)} needs its bucket`), index };
  });
}

/** Nobody hands on more than they have. */
export function checkHeld(grants: readonly Grant[], held: readonly Grant[]): void {
  const wider = grants.find((grant) => !allows(held, grant.right, grant));
  if (wider)
    throw new SeracError("forbidden", `the caller cannot grant ${describeGrant(wider)}, which it lacks itself`);
}
