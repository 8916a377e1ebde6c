// AWS services share the port, and their paths collide: `tags` and `healthz` are legal names for an S3 bucket. So the
// signature's scope picks the routes. A service is added by registering its routes with `{ awsService: <its name> }`
// as their constraint, and naming it here.
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { quote } from "../base/errors.js";
import { sendAwsError } from "./aws-errors.js";
import { anyKey } from "./rights/route-access.js";
import { signingScopeOf } from "./signing-scope.js";

type Constraint = Parameters<FastifyInstance["addConstraintStrategy"]>[0];
type Routes = Parameters<ReturnType<Constraint["storage"]>["set"]>[1];

const NAMED_SERVICES = ["s3", "s3tables"];
const ANY_OTHER = "other";

/** Routes without this constraint take the requests that are unsigned or signed for S3 Vectors, and only those. */
export const awsService: Constraint = {
  name: "awsService",
  mustMatchWhenDerived: true,
  deriveConstraint(request) {
    const service = signingScopeOf(request)?.service ?? "s3vectors";
    // Iceberg clients that are set up for AWS sign for "s3tables", "glue" or "execute-api".
    const isIceberg = service !== "s3" && request.url?.startsWith("/iceberg/");
    // The router takes undefined for "no constraint", which its types leave out.
    if (service === "s3vectors" || isIceberg) return undefined as never;
    return NAMED_SERVICES.includes(service) ? service : ANY_OTHER;
  },
  storage() {
    const routes = new Map<unknown, Routes>();
    return { get: (service) => routes.get(service) ?? null, set: (service, found) => void routes.set(service, found) };
  },
};

export async function unservedRoutes(app: FastifyInstance): Promise<void> {
  // As a hook it answers before the body is read, which need not be JSON.
  const config = { access: anyKey("s3") };
  app.all("/*", { constraints: { awsService: ANY_OTHER }, config, onRequest: answerNotServed }, answerNotServed);
}

function answerNotServed(request: FastifyRequest, reply: FastifyReply): void {
  const service = signingScopeOf(request.raw)?.service ?? "";
  sendAwsError(reply, {
    status: 501,
    name: "NotImplemented",
    message: `the request is signed for AWS service ${quote(service)}, which is not served here; Serac serves "s3", "s3vectors" and "s3tables"`,
  });
}
