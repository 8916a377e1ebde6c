import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import { MIB } from "../base/bytes.js";
import { messageOf, SeracError } from "../base/errors.js";
import { parseJson } from "../base/json.js";
import { Refusal } from "./refusal.js";
import type { VectorJson } from "./vector-json.js";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Set for a route whose body holds vectors. Its schema must then take a Float32Array for each. */
    readonly vectors?: VectorJson;
  }
}

export const MAX_BODY_BYTES = 64 * MIB;

/** An empty body gives undefined. */
export async function readJsonBody(body: IncomingMessage, vectors?: VectorJson): Promise<unknown> {
  const bytes = await readBody(body);
  if (bytes.length === 0) return undefined;
  const parsed = await vectors?.parse(bytes);
  if (parsed !== undefined) return parsed;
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
function readBody(body: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const onClose = (): void => {
      if (!body.readableEnded) reject(new Refusal(400, `the connection ended after ${size} bytes of the request body`));
    };
    if (body.destroyed) return onClose();
    body.on("close", onClose);
    body.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) chunks.push(chunk);
      else chunks.length = 0;
    });
    body.on("end", () => {
      if (size <= MAX_BODY_BYTES) return resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks, size));
      const message = `the request body has ${size} bytes; the limit is ${MAX_BODY_BYTES}, so send less at once`;
      reject(new Refusal(413, message));
    });
  });
}
