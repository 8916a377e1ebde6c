// What another catalog answers. A reply may hold or echo a secret, so none of its free text gets into a message.
import { z } from "zod";
import { SeracError } from "../../base/errors.js";
import { isJsonObject, type Json, parseJson } from "../../base/json.js";
import type { HttpReply } from "./http.js";

/** Some catalogs send booleans and numbers where the spec has strings. */
const properties = z
  .record(z.string(), z.union([z.string(), z.boolean(), z.number(), z.bigint(), z.null()]))
  .nullish()
  .transform(
    (map): Properties =>
      new Map(Object.entries(map ?? {}).flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]]))),
  );

export type Properties = ReadonlyMap<string, string>;

export const configShape = z.object({ defaults: properties, overrides: properties });

export const tableShape = z.object({
  "metadata-location": z.string().nullish(),
  metadata: z.custom<Json>(isJsonObject),
  config: properties,
  "storage-credentials": z.array(z.object({ prefix: z.string(), config: properties })).nullish(),
});

export const tokenShape = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().positive().optional().catch(undefined),
});

export function parseReply<Shape extends z.ZodType>(label: string, shape: Shape, { text }: HttpReply): z.output<Shape> {
  const json = jsonIn(text);
  const result = shape.safeParse(json);
  if (result.success) return result.data;
  const problem = isJsonObject(json) ? `no valid "${String(result.error.issues[0]!.path[0])}"` : "no JSON object";
  throw new SeracError("unavailable", `${label} answered with ${problem}; check its URL in the catalogs file`);
}

const ERROR_NAME = /^(?:[A-Z][A-Za-z]{1,50}(?:Exception|Error)|(?:invalid|unauthorized|unsupported)_[a-z_]{1,20})$/;

/** Such as `HTTP 404 NoSuchTableException`. */
export function describeStatus({ status, text }: HttpReply): string {
  const json = jsonIn(text);
  const error = isJsonObject(json) ? json.error : undefined;
  const name = isJsonObject(error) ? error.type : error;
  return `HTTP ${status}${typeof name === "string" && ERROR_NAME.test(name) ? ` ${name}` : ""}`;
}

function jsonIn(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}
