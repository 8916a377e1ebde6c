import { corrupt, quote } from "../base/errors.js";
import type { ByteRange, Store } from "../storage/store.js";
import { BLOCK_BYTES, type Blocks, HEADER_RANGE, checkHeader, decodeBlocks, storedRangeOf } from "./body-format.js";
import { CLAIMS } from "./claims.js";
import type { ObjectContext } from "./context.js";
import { ObjectError } from "./errors.js";
import { bodyKey, bodyName } from "./layout.js";
import type { Body } from "./records.js";
import type { ObjectName } from "./requests.js";

/** 2 MiB. */
const BLOCKS_PER_REQUEST = 32;
const REQUESTS_AHEAD = 2;

/** One request to the store, for the content from `start` up to `stop` of a body. */
interface Span {
  readonly body: Body;
  readonly start: number;
  readonly stop: number;
}

/** The bodies' content, one after another. No byte is yielded before its block has passed its checksum. */
export async function* readBodies(
  context: ObjectContext,
  name: ObjectName,
  bodies: readonly Body[],
  range: ByteRange = { offset: 0, length: Infinity },
): AsyncGenerator<Uint8Array> {
  const underWay: Promise<Uint8Array[]>[] = [];
  for (const span of spansOf(bodies, range)) {
    const reading = readSpan(context, name, span);
    // Its failure is raised when its turn comes, if the reader gets that far.
    reading.catch(() => {});
    if (underWay.push(reading) > REQUESTS_AHEAD) yield* await underWay.shift()!;
  }
  while (underWay.length > 0) yield* await underWay.shift()!;
}

function* spansOf(bodies: readonly Body[], { offset, length }: ByteRange): Generator<Span> {
  let before = 0;
  for (const body of bodies) {
    const end = Math.min(body.size, offset + length - before);
    for (let start = Math.max(0, offset - before), stop; start < end; start = stop) {
      stop = Math.min(end, (Math.floor(start / BLOCK_BYTES) + BLOCKS_PER_REQUEST) * BLOCK_BYTES);
      yield { body, start, stop };
    }
    before += body.size;
  }
}

async function readSpan(context: ObjectContext, { bucket, key }: ObjectName, span: Span): Promise<Uint8Array[]> {
  const { body, start, stop } = span;
  const name = bodyName(key, body.id);
  const objectKey = bodyKey(bucket, name);
  const blocks: Blocks = { first: Math.floor(start / BLOCK_BYTES), end: Math.ceil(stop / BLOCK_BYTES) };
  const stored = await context.store.get(objectKey, storedRangeOf(body, blocks));
  if (!stored) {
    const ledger = await context.ledgers.open(bucket);
    if ((await ledger.read((records) => records.get(CLAIMS, name))) === "needed")
      throw corrupt(objectKey, "is missing");
    throw new ObjectError("NoSuchKey", `${quote(key)} was replaced or deleted while it was being read; read it again`);
  }
  try {
    return decodeBlocks(objectKey, body, blocks, stored.bytes).map((content, i) => {
      const at = (blocks.first + i) * BLOCK_BYTES;
      return content.subarray(Math.max(0, start - at), stop - at);
    });
  } catch (error) {
    if (blocks.first > 0) await checkStoredHeader(context.store, objectKey);
    throw error;
  }
}

/** The middle of a body in a later format looks like damage, and only its header tells them apart. */
async function checkStoredHeader(store: Store, objectKey: string): Promise<void> {
  const header = await store.get(objectKey, HEADER_RANGE);
  if (header) checkHeader(objectKey, header.bytes);
}
