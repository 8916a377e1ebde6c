import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { ByteRange, StoredObject } from "../store.js";
import type { Attempt } from "./connection.js";
import type { ObjectAddress } from "./upload.js";

/**
 * The body is read within the attempt, so that a stall or a reset in it is timed and retried like any other. The next
 * attempt then fills `into` from its start.
 */
export async function download(
  attempt: Attempt,
  address: ObjectAddress,
  range?: ByteRange,
  into?: Uint8Array,
): Promise<StoredObject> {
  // HTTP has no empty range.
  const Range = range && `bytes=${range.offset}-${range.offset + Math.max(range.length, 1) - 1}`;
  const response = await attempt.s3.getObject({ ...address, Range }, attempt.options);
  // On Node, the SDK's body is the HTTP response stream.
  const body = response.Body as Readable;
  const etag = response.ETag ?? "";
  // A server may answer a range with the whole object.
  const start = range && !response.ContentRange ? range.offset : 0;
  if (into) return { bytes: await receiveInto(attempt, body, start, into), etag };
  return { bytes: (await receiveAll(attempt, body)).subarray(start, range && start + range.length), etag };
}

/** Passes over the body's first `start` bytes, and over those that do not fit. */
async function receiveInto(attempt: Attempt, body: Readable, start: number, into: Uint8Array): Promise<Uint8Array> {
  let toSkip = start;
  let filled = 0;
  await receive(attempt, body, (chunk) => {
    const skipped = Math.min(toSkip, chunk.length);
    toSkip -= skipped;
    filled += chunk.copy(into, filled, skipped);
  });
  return into.subarray(0, filled);
}

async function receiveAll(attempt: Attempt, body: Readable): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  await receive(attempt, body, (chunk) => chunks.push(chunk));
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  chunks.reduce((filled, chunk) => filled + chunk.copy(bytes, filled), 0);
  return bytes;
}

/** Throws if the connection ends early. */
function receive(attempt: Attempt, body: Readable, take: (chunk: Buffer) => void): Promise<void> {
  body.on("data", (chunk: Buffer) => {
    // Nobody waits for an attempt that has timed out, and its target may have another use by now.
    if (attempt.options.abortSignal.aborted) return;
    take(chunk);
    attempt.progress();
  });
  return finished(body);
}
