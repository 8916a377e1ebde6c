// What an endpoint that follows OpenAI's embeddings API answers, as vectors or as a failure.
import { z } from "zod";
import { unitVector } from "../unit-vector.js";
import { EndpointFailure } from "./failure.js";

export interface Answer {
  readonly status: number;
  readonly headers: Headers;
  readonly body: string;
}

/** What an operator should do about a redirect, a refused key, and any other lasting failure. */
export interface Advice {
  readonly redirect: string;
  readonly key: string;
  readonly other: string;
}

const EMBEDDINGS_ADVICE: Advice = {
  redirect: 'give the final address as "url"',
  key: 'check the key that "apiKeyVariable" names',
  other: 'check "url" and "model", and that the server has embeddings turned on',
};

const EMBEDDINGS = z.object({
  data: z.array(
    z.object({ index: z.int().optional(), embedding: z.union([z.string(), z.custom<unknown[]>(Array.isArray)]) }),
  ),
});
const ERROR = z.object({ error: z.looseObject({}) });
/** The only words of an answer that a message repeats. */
const KNOWN_CODES = [
  "context_length_exceeded",
  "exceed_context_size_error",
  "insufficient_quota",
  "invalid_api_key",
  "model_not_found",
];
/** llama.cpp reports a text that outruns its batch as a fault of its own, with status 500. */
const TOO_LARGE = /input.{0,40} is too large to process/;
const FLOAT_BYTES = 4;

/** One vector of unit length for each of the `count` texts that were sent, in their order. */
export function vectorsIn({ body }: Answer, count: number, dimension: number): Float32Array[] {
  const json = jsonIn(body);
  // A proxy's page, or an answer that was cut short.
  if (json === undefined)
    throw malformed(body.trimStart().startsWith("<") ? "a web page" : "something that is not valid JSON");
  const { data } = EMBEDDINGS.safeParse(json).data ?? {};
  if (!data) throw malformed("JSON that is not a list of embeddings");
  if (data.length !== count) throw malformed(`${data.length} vectors for ${count} texts`);
  const vectors = new Array<Float32Array>(count);
  // Servers that leave out zeros leave out the first index.
  for (const { index = 0, embedding } of data) {
    if (index < 0 || index >= count || vectors[index])
      throw malformed("vectors whose indexes are missing, repeated or out of range");
    const values = valuesOf(embedding);
    if (values.length !== dimension) {
      throw new EndpointFailure(
        "lasting",
        `answered with ${values.length} dimensions, not ${dimension}; check "model", "dimension" and "sendDimensions"`,
      );
    }
    const vector = unitVector(values);
    if (!vector) throw malformed("a vector that is zero or holds something other than finite numbers");
    vectors[index] = vector;
  }
  return vectors;
}

function valuesOf(embedding: string | unknown[]): Float64Array {
  if (typeof embedding !== "string")
    return Float64Array.from(embedding, (value) => (typeof value === "number" ? value : NaN));
  const bytes = Buffer.from(embedding, "base64");
  if (bytes.length % FLOAT_BYTES !== 0) throw malformed("a vector that is not base64 of 32-bit floats");
  return Float64Array.from({ length: bytes.length / FLOAT_BYTES }, (_, i) => bytes.readFloatLE(i * FLOAT_BYTES));
}

export function malformed(what: string): EndpointFailure {
  return new EndpointFailure(
    "lasting",
    `answered with ${what}; check that "url" leads to an OpenAI-compatible embeddings API`,
  );
}

/** For an answer whose status is not 2xx. */
export function failureIn(
  { status, headers, body }: Answer,
  nowMs: number,
  advice = EMBEDDINGS_ADVICE,
): EndpointFailure {
  const { error } = ERROR.safeParse(jsonIn(body)).data ?? {};
  const code = KNOWN_CODES.find((known) => known === error?.code || known === error?.type);
  const answered = `answered with HTTP status ${status}${code ? ` (${code})` : ""}`;
  const lasting = (remedy: string): EndpointFailure => new EndpointFailure("lasting", `${answered}; ${remedy}`);
  if (status < 400) return lasting(`Serac follows no redirect, so ${advice.redirect}`);
  if (status === 401 || status === 403) return lasting(advice.key);
  if (status === 402 || code === "insufficient_quota") return lasting("check the account's quota");
  if (status === 400 || status === 413 || status === 422) return new EndpointFailure("refused", answered);
  if (status === 500 && TOO_LARGE.test(body)) return new EndpointFailure("refused", `${answered} (input too large)`);
  if (status === 408 || status === 409 || status === 429 || (status >= 500 && status !== 501)) {
    return new EndpointFailure("transient", answered, retryAfterMs(headers, nowMs));
  }
  return lasting(advice.other);
}

/** Retry-After holds seconds or a date. OpenAI and Azure also send milliseconds. */
function retryAfterMs(headers: Headers, nowMs: number): number {
  const after = headers.get("retry-after") ?? "";
  const readings = [
    Number(headers.get("retry-after-ms") ?? NaN),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - nowMs,
  ];
  return readings.find((ms) => ms > 0) ?? 0;
}

export function jsonIn(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}
