// The properties of a request that travel in its URL.
import { quote, refuse } from "../base/errors.js";
import { type JsonObject, stringifyJson } from "../base/json.js";
import { type Endpoint, ENDPOINTS, hasJsonBody, namesInPath, type OperationName } from "../contract/endpoints.js";

const PART = /:(\w+)/g;
const LONE_SURROGATE = /\p{Surrogate}/u;
/** The URL parameters that name something. */
const NAMES = ["bucket", "key", "prefix", "after", "source", "origin", "version"];

/**
 * Refuses what a URL would change. An empty or dotted part of a path leads to another route; null, a lone surrogate
 * and a name that is no string would arrive as other texts, and so name other objects.
 */
export function checkUrlParts(name: OperationName, request: JsonObject): void {
  const endpoint: Endpoint = ENDPOINTS[name];
  const inPath = namesInPath(endpoint);
  for (const part of inPath) {
    const value = request[part];
    if (typeof value !== "string") {
      refuse(`"${part}" ${value === undefined ? "is missing, and must be a string" : "must be a string"}`);
    }
    if (/^\.{0,2}$/.test(value)) refuse(`"${part}" cannot be ${quote(value)}`);
  }
  for (const part of hasJsonBody(endpoint) ? inPath : Object.keys(request)) {
    const value = request[part];
    if (value === null) refuse(`${quote(part)} must not be null; leave it out instead`);
    if (typeof value !== "string" && NAMES.includes(part)) refuse(`"${part}" must be a string`);
    if (typeof value === "string" && LONE_SURROGATE.test(value)) {
      refuse(`${quote(part)} is ${quote(value)}, which is not valid Unicode text`);
    }
  }
}

/** The URL below `/v1`, and the JSON body if there is one. */
export function encodeRequest(name: OperationName, request: JsonObject): { path: string; json?: string } {
  const endpoint: Endpoint = ENDPOINTS[name];
  const inPath = namesInPath(endpoint);
  const path = endpoint.path.replace(PART, (_, part: string) => encodeURIComponent(String(request[part])));
  const others = Object.entries(request).filter(([property]) => !inPath.includes(property));
  if (hasJsonBody(endpoint)) return { path, json: stringifyJson(Object.fromEntries(others)) };
  const parameters = others.map(([property, value]) =>
    [property, typeof value === "string" ? value : stringifyJson(value)].map(encodeURIComponent).join("="),
  );
  return { path: parameters.length > 0 ? `${path}?${parameters.join("&")}` : path };
}
