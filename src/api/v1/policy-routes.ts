import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { PolicyOperations } from "../../engine/policies/operations.js";
import type { Policies } from "../../engine/policies/policies.js";
import { checkParameters, list, number, parseBody, strict } from "./schemas.js";

type Name = keyof PolicyOperations;
type RequestOf<Each extends Name> = Omit<Parameters<PolicyOperations[Each]>[0], "bucket">;

interface Route<Request> {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** Below `/v1/buckets/:bucket`. */
  readonly path: string;
  /** Of the URL's parameters for a GET, and of the body otherwise. */
  readonly shape: { readonly [Part in keyof Required<Request>]: z.ZodType<Request[Part]> };
}

const text = z.string().optional();
const texts = list(z.string());
const numberInUrl = z.preprocess(
  (input) => (typeof input === "string" && /^\d+(\.\d+)?$/.test(input) ? Number(input) : input),
  z.number().optional(),
);
const flagInUrl = z
  .enum(["true", "false"])
  .transform((input) => input === "true")
  .optional();
const paging = { after: text, limit: numberInUrl };

const ROUTES: { readonly [Each in Name]: Route<RequestOf<Each>> } = {
  setEmbeddingPolicy: {
    method: "PUT",
    path: "/embedding-policy",
    shape: {
      vectorBucket: z.string(),
      index: z.string(),
      model: text,
      chunkSize: number.optional(),
      chunkOverlap: number.optional(),
      prefix: text,
      suffixes: texts.optional(),
      excludeSuffixes: texts.optional(),
    },
  },
  getEmbeddingPolicy: { method: "GET", path: "/embedding-policy", shape: {} },
  deleteEmbeddingPolicy: { method: "DELETE", path: "/embedding-policy", shape: {} },
  bucketStatus: { method: "GET", path: "/status", shape: { key: text, wait: numberInUrl } },
  listFailed: { method: "GET", path: "/failed", shape: paging },
  listSkipped: { method: "GET", path: "/skipped", shape: paging },
  retry: { method: "POST", path: "/retry", shape: { keys: texts.optional() } },
  listDerived: { method: "GET", path: "/derived", shape: { key: z.string(), content: flagInUrl, from: numberInUrl } },
  purge: { method: "POST", path: "/purge", shape: { keys: texts } },
};

const NO_CONTENT = 204;

/** The routes of Serac's own API that are about a bucket of objects. */
export async function policyRoutes(app: FastifyInstance, { policies }: { policies: Policies }): Promise<void> {
  app.addHook("preClose", async () => policies.hurry());
  // The table has these keys and no others.
  for (const name of Object.keys(ROUTES) as Name[]) {
    const { method, path, shape } = ROUTES[name];
    const schema = strict(shape);
    app.route<{ Params: { bucket: string }; Querystring: Record<string, unknown> }>({
      method,
      url: `/buckets/:bucket${path}`,
      handler: async ({ params, query, body }, reply) => {
        checkParameters(query, method === "GET" ? Object.keys(shape) : []);
        const request = { ...parseBody(schema, method === "GET" ? { ...query } : body), ...params };
        // The compiler cannot pair a name with its request's type.
        return (await policies[name](request as never)) ?? reply.status(NO_CONTENT).send();
      },
    });
  }
}
