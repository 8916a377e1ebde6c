// One answer is bounded, but hundreds that are read at once are not. Memory belongs to the process, and so does this queue.
import { MIB } from "../base/bytes.js";
import type { MaybePromise } from "../base/maybe-promise.js";
import { LIMITS } from "./limits.js";

const LARGE_BYTES = MIB;

let readingBytes = 0;
/** No longer than the number of requests under way. */
const queue: { readonly bytes: number; start(): void }[] = [];

/** Runs a small read at once. Large ones wait until those under way hold no more than one answer may. */
export function inItsTurn<Rows>(bytes: number, read: () => MaybePromise<Rows>): MaybePromise<Rows> {
  if (bytes <= LARGE_BYTES) return read();
  const turn = new Promise<void>((start) => queue.push({ bytes, start }));
  startNext();
  return turn.then(read).finally(() => {
    // By the next turn of the event loop, the rows have usually become a reply.
    setImmediate(() => {
      readingBytes -= bytes;
      startNext();
    });
  });
}

function startNext(): void {
  while (queue.length > 0 && (readingBytes === 0 || readingBytes + queue[0]!.bytes <= LIMITS.bytesPerRead)) {
    const { bytes, start } = queue.shift()!;
    readingBytes += bytes;
    start();
  }
}
