import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { refuse, SeracError } from "../../base/errors.js";
import { parseInstant } from "../../base/instants.js";
import { isJsonObject, parseJson } from "../../base/json.js";
import type { DocumentOperations } from "../../engine/document-operations.js";
import type { Pairs } from "../../objects/records.js";
import type { IndexName } from "../../vectors/root.js";
import { streamBody } from "../streaming.js";
import { checkParameters, number, parseBody, strict } from "./schemas.js";
import { leaveBodiesUnread } from "./unread-bodies.js";

interface OnIndex {
  Params: IndexName;
  Querystring: Record<string, unknown>;
}

interface Options {
  readonly documents: DocumentOperations;
}

const DOCUMENTS = "/indexes/:bucket/:index/documents";

/** A parameter of the URL. `parse` gives undefined for a text that is wrong. */
function written<Value>(wanted: string, parse: (text: string) => Value | undefined) {
  return z
    .string()
    .transform((input, context) => {
      const value = parse(input);
      if (value === undefined) context.issues.push({ code: "custom", input, message: `must be ${wanted}` });
      return value;
    })
    .optional();
}

function parsePairs(json: string): Pairs | undefined {
  try {
    const object = parseJson(json);
    if (!isJsonObject(object)) return undefined;
    const entries = Object.entries(object);
    return entries.every((entry): entry is [string, string] => typeof entry[1] === "string") ? entries : undefined;
  } catch {
    return undefined;
  }
}

function parseTimeMs(time: string): number | undefined {
  const micros = parseInstant(time);
  return micros === undefined ? undefined : Math.floor(Number(micros) / 1000);
}

const text = z.string().optional();
const whole = written("a whole number", (digits) => (/^\d+$/.test(digits) ? Number(digits) : undefined));
const pairs = written("a JSON object whose values are strings", parsePairs);

const prepareBody = strict({ model: text, chunkSize: number.optional(), chunkOverlap: number.optional() });
const nameParameters = strict({ source: z.string(), origin: text });
const putParameters = strict({
  ...nameParameters.shape,
  version: text,
  modified: written("an ISO time", parseTimeMs),
  contentType: text,
  contentEncoding: text,
  metadata: pairs,
  tags: pairs,
  model: text,
  chunkSize: whole,
  chunkOverlap: whole,
});

function parseParameters<Schema extends z.ZodObject>(schema: Schema, query: object): z.output<Schema> {
  checkParameters(query, Object.keys(schema.shape));
  // The schema's output is what it parses to; the compiler loses that through the constraint.
  return parseBody(schema, { ...query }) as z.output<Schema>;
}

/** Documents that are indexed and not stored. Their bytes come in the request, which never says where to read. */
export async function documentRoutes(app: FastifyInstance, { documents }: Options): Promise<void> {
  app.post<OnIndex>(`${DOCUMENTS}/prepare`, async ({ params, query, body }) => {
    checkParameters(query);
    return documents.prepareDocuments({ ...parseBody(prepareBody, body), ...params });
  });
  app.delete<OnIndex>(DOCUMENTS, async ({ params, query }) =>
    documents.deleteDocument({ ...parseParameters(nameParameters, query), ...params }),
  );
  await app.register(putRoute, { documents });
}

async function putRoute(app: FastifyInstance, { documents }: Options): Promise<void> {
  leaveBodiesUnread(app);
  app.put<OnIndex>(DOCUMENTS, async ({ params, query, headers, raw }, reply) => {
    const body = streamBody(raw);
    const { modified, ...described } = parseParameters(putParameters, query);
    // The size decides whether, and when, the body is read.
    const size = Number(headers["content-length"] ?? refuse("a document needs a Content-Length header"));
    const abort = new AbortController();
    reply.raw.once("close", () => abort.abort(new SeracError("unavailable", "the client has left")));
    return documents.putDocument({
      contentType: headers["content-type"],
      contentEncoding: headers["content-encoding"],
      ...described,
      ...params,
      modifiedAtMs: modified,
      size,
      read: () => body,
      signal: abort.signal,
    });
  });
}
