import { Refusal } from "../refusal.js";

/** S3's name for each problem, the name that AWS's JSON services give it, and its status in both. SDKs act on the names. */
const PROBLEMS = {
  missing: ["AccessDenied", "MissingAuthenticationTokenException", 403],
  malformed: ["AuthorizationHeaderMalformed", "IncompleteSignatureException", 400],
  malformedQuery: ["AuthorizationQueryParametersError", "IncompleteSignatureException", 400],
  unsupported: ["InvalidRequest", "IncompleteSignatureException", 400],
  unsignedHeader: ["AccessDenied", "InvalidSignatureException", 403],
  unknownKey: ["InvalidAccessKeyId", "UnrecognizedClientException", 403],
  mismatch: ["SignatureDoesNotMatch", "InvalidSignatureException", 403],
  skewed: ["RequestTimeTooSkewed", "InvalidSignatureException", 403],
  outOfTime: ["AccessDenied", "AccessDeniedException", 403],
  expired: ["ExpiredToken", "ExpiredTokenException", 400],
} as const;

export type Problem = keyof typeof PROBLEMS;

/** A request has not shown who sent it. Outside AWS's protocols that is a 401. No message quotes a credential. */
export class Unproven extends Refusal {
  readonly s3Code: (typeof PROBLEMS)[Problem][0];
  readonly aws: { readonly status: number; readonly name: string; readonly message: string };

  constructor(problem: Problem, message: string) {
    super(401, message);
    const [s3Code, name, status] = PROBLEMS[problem];
    this.s3Code = s3Code;
    this.aws = { status: problem === "missing" ? 401 : status, name, message };
  }
}

export function unproven(problem: Problem, message: string): never {
  throw new Unproven(problem, message);
}
