import { createHash } from "node:crypto";
import { MIB } from "../base/bytes.js";
import { quote } from "../base/errors.js";
import { hasCode } from "../base/errors.js";
import { creationTimeOf, newId } from "../base/ids.js";
import type { Records } from "../storage/ledger/records.js";
import type { Store } from "../storage/store.js";
import { encodeBody } from "./body-format.js";
import { claimBody, widenWindow, windowOf } from "./claims.js";
import { type Edit, type ObjectContext, editBucket, readBucket } from "./context.js";
import { ObjectError } from "./errors.js";
import { bodyKey, bodyName } from "./layout.js";
import { MAX_BODY_BYTES } from "./limits.js";
import type { Body, Bucket } from "./records.js";
import type { Content, ObjectName } from "./requests.js";

/** A body up to this size goes to the store in one piece, which spares the store its buffers for a long stream. */
const SMALL_BODY_BYTES = MIB;

export interface WrittenBody extends Body {
  readonly md5: string;
}

export interface BodyWrite<Result> {
  /** Throws if the commit would be refused as things stand, so that no body is sent in vain. */
  check(records: Records, bucket: Bucket): Promise<unknown>;
  /** Checks again, and puts the body in a record. */
  commit(edit: Edit, body: WrittenBody): Promise<Result>;
}

/** Streams a body to a new name, and then makes it visible in one transaction. */
export async function writeBody<Result>(
  context: ObjectContext,
  request: ObjectName & Content,
  write: BodyWrite<Result>,
): Promise<Result> {
  const { store } = context;
  const { bucket, key } = request;
  const id = newId(context.runtime);
  const window = await readBucket(context, bucket, async (records, found) => {
    await write.check(records, found);
    return windowOf(records);
  });
  if (creationTimeOf(id) > window.endMs) {
    await editBucket(context, bucket, ({ txn }) => widenWindow(txn, creationTimeOf(id)));
  }

  const objectKey = bodyKey(bucket, bodyName(key, id));
  let body: WrittenBody | undefined;
  await putStream(
    store,
    objectKey,
    encodeBody(
      id,
      measure(request, (measured) => (body = { id, ...measured })),
    ),
  );
  try {
    return await editBucket(context, bucket, async (edit) => {
      await claimBody(edit.txn, key, body!);
      return write.commit(edit, body!);
    });
  } catch (error) {
    // After any other failure the commit may have landed. Whatever stays behind is left to the sweep.
    if (error instanceof ObjectError || hasCode(error, "forbidden")) await store.delete(objectKey).catch(() => {});
    throw error;
  }
}

export function checkBodySize(key: string, size: number): void {
  if (size <= MAX_BODY_BYTES) return;
  throw new ObjectError("EntityTooLarge", `${quote(key)} has over ${MAX_BODY_BYTES} bytes; send it in smaller parts`);
}

/** The checksum is asked for before the stream ends, so that a body which fails it is never stored. */
async function* measure(
  { key, body, checksum }: ObjectName & Content,
  onEnd: (measured: Omit<WrittenBody, "id">) => void,
): AsyncGenerator<Uint8Array> {
  const hash = createHash("md5");
  let size = 0;
  for await (const chunk of body instanceof Uint8Array ? [body] : body) {
    checkBodySize(key, (size += chunk.length));
    hash.update(chunk);
    yield chunk;
  }
  const md5 = hash.digest("hex");
  onEnd({ size, md5, checksum: checksum?.(md5) });
}

async function putStream(store: Store, objectKey: string, stream: AsyncGenerator<Uint8Array>): Promise<void> {
  const head: Uint8Array[] = [];
  for (let bytes = 0; bytes <= SMALL_BODY_BYTES;) {
    const next = await stream.next();
    if (next.done) return store.put(objectKey, Buffer.concat(head));
    head.push(next.value);
    bytes += next.value.length;
  }
  // A store may explain a failure of its input as one of its own, and the caller must get back what it threw.
  let failure: { error: unknown } | undefined;
  async function* whole() {
    yield* head.splice(0);
    try {
      yield* stream;
    } catch (error) {
      failure = { error };
      throw error;
    }
  }
  try {
    await store.put(objectKey, whole());
  } catch (error) {
    throw failure ? failure.error : error;
  } finally {
    await stream.return(undefined);
  }
}
