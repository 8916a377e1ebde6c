// The OpenAPI document of `/v1`, made from the table of endpoints and the schemas that its routes go by.
import { invariant } from "../../../base/errors.js";
import { type Endpoint, ENDPOINTS, OPERATION_NAMES, type OperationName } from "../../../contract/endpoints.js";
import { MEDIA_TYPES } from "../../../contract/media-types.js";
import { layoutOf } from "../check-request.js";
import { errorReply, REPLIES } from "../replies/all.js";
import { answerEvent } from "../replies/rag.js";
import { Components, type JsonSchema } from "./components.js";
import { SUMMARIES } from "./summaries.js";

const JSON_TYPE = "application/json";
const BINARY = { schema: { type: "string", format: "binary" } };
const FAILURE = { $ref: "#/components/responses/Failure" };

const INFO = {
  title: "Serac",
  version: "1",
  description:
    "Serac's own API. A request with an unknown property or parameter is refused. A reply may gain properties in a " +
    "later release. Integers stay exact, 64-bit ones included.",
};

const IN_PATH: Readonly<Record<string, string>> = {
  bucket: "The bucket's name.",
  index: "The index's name.",
  tag: "A letter, then up to 127 letters, digits, dots, hyphens or underscores.",
  table: "A namespace and a name, joined by dots.",
  name: "Of the tag or the branch.",
  key: "The key's id or name.",
};

const BEARER = { type: "http", scheme: "bearer", description: "A key or a token. A server without keys needs none." };

const THIS_DOCUMENT = {
  operationId: "getOpenApi",
  tags: ["OpenAPI"],
  summary: "Get this document",
  responses: {
    200: { description: "Success", content: { [JSON_TYPE]: { schema: { type: "object" } } } },
    default: FAILURE,
  },
};

export function openApiDocument(): object {
  const components = new Components();
  const paths: Record<string, Record<string, object>> = {};
  for (const name of OPERATION_NAMES) {
    const { method, path } = ENDPOINTS[name];
    (paths[`/v1${path.replace(/:(\w+)/g, "{$1}")}`] ??= {})[method.toLowerCase()] = operationOf(name, components);
  }
  paths["/v1/openapi.json"] = { get: THIS_DOCUMENT };
  const Failure = {
    description: "The code says what to do, and the message what was wrong.",
    headers: { "Retry-After": { description: "With 429 and 503, the seconds to wait.", schema: { type: "integer" } } },
    content: { [JSON_TYPE]: { schema: components.convert(errorReply) } },
  };
  return {
    openapi: "3.1.0",
    info: INFO,
    tags: [...Object.keys(SUMMARIES), ...THIS_DOCUMENT.tags].map((name) => ({ name })),
    security: [{ bearer: [] }],
    paths,
    components: { schemas: components.schemas, responses: { Failure }, securitySchemes: { bearer: BEARER } },
  };
}

function operationOf(name: OperationName, components: Components): object {
  const { status = 200 }: Endpoint = ENDPOINTS[name];
  const { inPath, inUrl, schema } = layoutOf(name);
  const request = components.convert(schema);
  const parameters = [...inPath.map(pathParameter), ...inUrl.map((each) => urlParameter(each, request))];
  return {
    operationId: name,
    ...summaryOf(name),
    ...(parameters.length > 0 && { parameters }),
    requestBody: requestBodyOf(name, request, components),
    responses: { [status]: successOf(name, components), default: FAILURE },
  };
}

function summaryOf(name: OperationName): object {
  const groups: [string, Partial<Record<OperationName, string>>][] = Object.entries(SUMMARIES);
  const [tag, summaries] = groups.find(([, each]) => name in each) ?? [];
  invariant(summaries, `operation ${name} has a summary`);
  return { tags: [tag], summary: summaries[name] };
}

function pathParameter(name: string): object {
  return { name, in: "path", required: true, description: IN_PATH[name], schema: { type: "string" } };
}

function urlParameter(name: string, { properties = {}, required = [] }: JsonSchema): object {
  const property = properties[name];
  invariant(typeof property === "object", "a parameter has a schema");
  const { description, ...schema } = property;
  // An object is written as JSON.
  const form = schema.type === "object" ? { content: { [JSON_TYPE]: { schema } } } : { schema };
  return { name, in: "query", required: required.includes(name), description, ...form };
}

function requestBodyOf(name: OperationName, request: JsonSchema, components: Components): object | undefined {
  const { method, takes }: Endpoint = ENDPOINTS[name];
  if (takes === "arrow") return { required: true, content: { [MEDIA_TYPES.arrow]: BINARY } };
  if (takes) {
    const description = "Of any type, with a Content-Length. It may be empty.";
    return { required: false, description, content: { [MEDIA_TYPES.bytes]: BINARY } };
  }
  if (method === "GET" || method === "DELETE" || Object.keys(request.properties ?? {}).length === 0) return undefined;
  const schema = components.add(`${name.replace(/^./, (first) => first.toUpperCase())}Request`, request);
  return { required: request.required !== undefined, content: { [JSON_TYPE]: { schema } } };
}

/** As OpenAPI 3.2 describes an event, which is how tools read it in 3.1 too. */
function eventSchema(components: Components): object {
  const contentSchema = { anyOf: [components.convert(answerEvent), components.convert(errorReply)] };
  const data = { type: "string", contentMediaType: JSON_TYPE, contentSchema };
  return { type: "object", required: ["event", "data"], properties: { event: { type: "string" }, data } };
}

function successOf(name: OperationName, components: Components): object {
  const { gives }: Endpoint = ENDPOINTS[name];
  const header = (description: string): object => ({ description, schema: { type: "string" } });
  switch (gives) {
    case "events":
      return {
        description:
          "Server-sent events: `passages`, any number of `text`, then `done`. The schema is that of one event. " +
          "An unexpected failure ends the stream with an event `error`, whose `data` is an ErrorReply.",
        content: { [MEDIA_TYPES.events]: { schema: eventSchema(components) } },
      };
    case "arrow":
      return {
        description: "An Arrow IPC stream. A failure within it breaks the connection.",
        headers: { "serac-tables": header("As JSON, the snapshot of each table that a subquery read.") },
        content: { [MEDIA_TYPES.arrow]: BINARY },
      };
    case "bytes":
      return {
        description: "The bytes as they are stored, under the object's own type.",
        headers: { "serac-content-encoding": header("How the stored bytes are compressed, if they are.") },
        content: { "*/*": BINARY },
      };
    case undefined: {
      const reply = REPLIES[name];
      return { description: "Success", content: reply && { [JSON_TYPE]: { schema: components.convert(reply) } } };
    }
  }
}
