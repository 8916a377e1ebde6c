import { isUtf8 } from "node:buffer";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { MIB } from "../base/bytes.js";
import { messageOf, SeracError } from "../base/errors.js";
import { type Json, parseJson } from "../base/json.js";
import { Refusal } from "./refusal.js";

export const MAX_BODY_BYTES = 64 * MIB;

/** An empty body gives undefined. */
export async function readJsonBody(body: Readable): Promise<Json | undefined> {
  const bytes = await readBody(body);
  if (bytes.length === 0) return undefined;
  if (!isUtf8(bytes)) throw new SeracError("invalid", "the request body is not valid UTF-8; send uncompressed JSON");
  try {
    return parseJson(bytes.toString());
  } catch (error) {
    throw new SeracError("invalid", `the request body is not valid JSON: ${messageOf(error)}`);
  }
}

/**
 * An oversized body is read to its end and thrown away. Clients finish sending before they look for an answer, so
 * hanging up early would show them a broken pipe, which they retry. The server's request timeout bounds the wait.
 */
async function readBody(body: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  body.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
    else chunks.length = 0;
  });
  await finished(body).catch(() => {
    throw new Refusal(400, `the connection ended after ${size} bytes of the request body`);
  });
  if (size > MAX_BODY_BYTES) {
    throw new Refusal(413, `the request body has ${size} bytes; the limit is ${MAX_BODY_BYTES}, so send less at once`);
  }
  return Buffer.concat(chunks, size);
}
