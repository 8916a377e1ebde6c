// A cursor holds all that the next page needs, so any node can answer it: its fields as JSON, a dot, and the hashes of
// the hits so far, both in base64url.
import { hash } from "node:crypto";
import { z } from "zod";
import { SeracError } from "../base/errors.js";
import { LIMITS } from "../vectors/limits.js";

const FORMAT_VERSION = 1;
/** Eight characters are 48 bits: among the 10,000 hits of the deepest paging, two collide once in five million times. */
const HASH_LENGTH = 8;

const fieldsShape = z.strictObject({
  version: z.literal(FORMAT_VERSION),
  /** Stands for the request, which every page must repeat. */
  request: z.number(),
  uuid: z.string(),
  slot: z.int().nonnegative(),
  snapshot: z.string().optional(),
  /** What `now()` is on every page. */
  nowMs: z.number().min(0).max(8e15),
  /** For a listing, its last key. */
  after: z.string().optional(),
});

export interface Cursor extends Omit<z.output<typeof fieldsShape>, "version"> {
  /**
   * For a ranking, the hits so far. An approximate search may order ties differently each time, or find a row late, so
   * neither an offset nor a last distance would give each row once.
   */
  readonly seen: readonly string[];
}

export function hashOfHit(identity: string): string {
  return hash("sha256", identity, "base64url").slice(0, HASH_LENGTH);
}

export function encodeCursor({ seen, ...fields }: Cursor): string {
  return `${Buffer.from(JSON.stringify({ version: FORMAT_VERSION, ...fields })).toString("base64url")}.${seen.join("")}`;
}

export function decodeCursor(text: string, request: number): Cursor {
  const [head = "", hashes = "", ...rest] = text.split(".", 3);
  let fields;
  try {
    fields = fieldsShape.parse(JSON.parse(Buffer.from(head, "base64url").toString()));
  } catch {
    // Refused below.
  }
  const count = hashes.length / HASH_LENGTH;
  if (!fields || !text.includes(".") || rest.length > 0 || !Number.isInteger(count) || count >= LIMITS.topK)
    throw new SeracError("invalid", 'the cursor is damaged; give the "nextCursor" of the page before, unchanged');
  if (fields.request !== request)
    throw new SeracError(
      "invalid",
      "the cursor belongs to another query; every page must repeat the first one's request",
    );
  return {
    ...fields,
    seen: Array.from({ length: count }, (_, i) => hashes.slice(i * HASH_LENGTH, (i + 1) * HASH_LENGTH)),
  };
}
