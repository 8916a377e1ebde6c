// The shape of each request. Limits and meaning are checked by the engine, which has other callers too.
import { z } from "zod";
import { isJsonObject } from "../../base/json.js";
import type { RequestOf } from "../../contract/api.js";
import { type Endpoint, ENDPOINTS, hasJsonBody, namesInPath, type OperationName } from "../../contract/endpoints.js";
import { ACCESS_REQUESTS } from "./requests/access.js";
import { INDEX_REQUESTS } from "./requests/indexes.js";
import { OBJECT_REQUESTS } from "./requests/objects.js";
import { READ_REQUESTS } from "./requests/reads.js";
import type { RequestShapes } from "./requests/shape.js";
import { TABLE_REQUESTS } from "./requests/tables.js";
import { checkParameters, parseBody, strict } from "./schemas.js";

const SHAPES: RequestShapes = {
  ...READ_REQUESTS,
  ...INDEX_REQUESTS,
  ...OBJECT_REQUESTS,
  ...TABLE_REQUESTS,
  ...ACCESS_REQUESTS,
};

/** Where the properties of an operation's request lie, and what they must be. */
export interface RequestLayout {
  readonly inPath: readonly string[];
  readonly inUrl: readonly string[];
  /** Of the URL's parameters if it has any, and of the JSON body otherwise. */
  readonly schema: z.ZodObject;
}

export function layoutOf(name: OperationName): RequestLayout {
  const endpoint: Endpoint = ENDPOINTS[name];
  return {
    inPath: namesInPath(endpoint),
    inUrl: hasJsonBody(endpoint) ? [] : Object.keys(SHAPES[name]),
    schema: strict(SHAPES[name]),
  };
}

type Parser = (parameters: object, body: unknown) => object;
const parsers = new Map<OperationName, Parser>();

/** Checks what a request has beside its path. A schema is compiled when it is first needed. */
export function parserOf(name: OperationName): Parser {
  let parser = parsers.get(name);
  if (!parser) {
    const { inUrl, schema } = layoutOf(name);
    const compiled = z.compile(schema);
    parser = (parameters, body) => {
      checkParameters(parameters, inUrl);
      return parseBody(compiled, inUrl.length > 0 ? { ...parameters } : body);
    };
    parsers.set(name, parser);
  }
  return parser;
}

const pathValue = z.string();

/**
 * Checks a whole request that did not come over HTTP, and refuses it in the server's words. Use what it returns, in
 * which values have the form that the engine takes. The `size` and `read` of a body are passed on unchecked.
 */
export function checkRequest<Name extends OperationName>(name: Name, request: unknown): RequestOf<Name> {
  const endpoint: Endpoint = ENDPOINTS[name];
  const parse = parserOf(name);
  const path = pathSchemaOf(name);
  const fromPath = parseBody(path, request);
  const isContent = (key: string): boolean => endpoint.takes !== undefined && (key === "size" || key === "read");
  // As in JSON, a property that is undefined is not there.
  const given = Object.entries(isJsonObject(request) ? request : {}).filter(([, value]) => value !== undefined);
  const content = Object.fromEntries(given.filter(([key]) => isContent(key)));
  const rest = Object.fromEntries(given.filter(([key]) => !isContent(key) && !Object.hasOwn(path.shape, key)));
  const parsed = hasJsonBody(endpoint) ? parse({}, rest) : parse(rest, undefined);
  // The shapes are typed by the requests, but the compiler cannot follow a name to its own.
  return { ...parsed, ...content, ...fromPath } as RequestOf<Name>;
}

const pathSchemas = new Map<OperationName, z.ZodObject>();

function pathSchemaOf(name: OperationName): z.ZodObject {
  let schema = pathSchemas.get(name);
  if (!schema) {
    schema = z.object(Object.fromEntries(layoutOf(name).inPath.map((key) => [key, pathValue])));
    pathSchemas.set(name, schema);
  }
  return schema;
}
