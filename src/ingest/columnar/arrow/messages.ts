// The framing of Arrow IPC.
//
//   message: 0xFFFFFFFF | metadata length: i32 | metadata | body
//   stream:  schema message | dictionary and record batch messages | 0xFFFFFFFF | 0
//   file:    "ARROW1" | padding | stream | footer | footer length: i32 | "ARROW1"
import { asBuffer, MIB } from "../../../base/bytes.js";
import { SeracError } from "../../../base/errors.js";
import { damaged } from "../failures.js";
import { FlatTable } from "./flat-table.js";

export const MESSAGE_KIND = { schema: 1, dictionary: 2, records: 3 } as const;
export const PREFIX_BYTES = 8;

export interface Message {
  readonly kind: number;
  readonly header: FlatTable;
  readonly bodyLength: number;
}

export interface WholeMessage extends Message {
  readonly body: Buffer;
}

const FILE_MAGIC = "ARROW1";
const CONTINUATION = -1;
const MAX_METADATA_BYTES = 16 * MIB;
const MAX_PADDING_BYTES = 64;

export function parseMessage(metadata: Buffer): Message {
  const message = FlatTable.root(metadata);
  const header = message.table(2);
  const bodyLength = message.integer(3, 8);
  if (!header || bodyLength < 0) throw new Error("a message has a malformed header");
  return { kind: message.integer(1, 1), header, bodyLength };
}

export function batchTooLarge(label: string, bytes: number, maxBytes: number): SeracError {
  return new SeracError(
    "invalid",
    `${label} has a record batch that needs ${bytes} bytes; the limit is ${maxBytes}, so write fewer rows in each`,
  );
}

/** Holds only bytes that have arrived, whatever length is asked for. */
class ByteQueue {
  private head: Buffer = Buffer.alloc(0);

  constructor(
    private readonly chunks: AsyncIterator<Uint8Array>,
    readonly label: string,
  ) {}

  /** Fewer bytes mean that the input has ended. */
  async takeUpTo(length: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for (let missing = length; missing > 0;) {
      if (this.head.length === 0) {
        const next = await this.chunks.next();
        if (next.done) break;
        this.head = asBuffer(next.value);
      }
      const part = this.head.subarray(0, missing);
      this.head = this.head.subarray(part.length);
      missing -= part.length;
      parts.push(part);
    }
    return parts.length === 1 ? parts[0]! : Buffer.concat(parts);
  }

  async take(length: number): Promise<Buffer> {
    const taken = await this.takeUpTo(length);
    if (taken.length < length) throw damaged(this.label, "it stops before its end-of-stream marker");
    return taken;
  }
}

/** `hasDictionaries` says whether the caller has been given the schema and every dictionary that it names. */
export async function* readMessages(
  bytes: AsyncIterable<Uint8Array>,
  label: string,
  maxBodyBytes: number,
  hasDictionaries: () => boolean,
): AsyncGenerator<WholeMessage> {
  const chunks = bytes[Symbol.asyncIterator]();
  const queue = new ByteQueue(chunks, label);
  try {
    const start = await queue.takeUpTo(PREFIX_BYTES);
    if (isFileStart(start, label)) return yield* fileMessages(queue, maxBodyBytes, hasDictionaries);
    yield* streamMessages(queue, start, maxBodyBytes);
    if ((await queue.takeUpTo(1)).length > 0) throw damaged(label, "it goes on after its end-of-stream marker");
  } finally {
    await chunks.return?.();
  }
}

async function* streamMessages(queue: ByteQueue, first: Buffer, maxBodyBytes: number): AsyncGenerator<WholeMessage> {
  const { label } = queue;
  for (let prefix = first; ; prefix = await queue.take(PREFIX_BYTES)) {
    const length = prefix.readUInt32LE(4);
    if (prefix.readInt32LE(0) !== CONTINUATION) throw damaged(label, "a message does not start where it should");
    if (length === 0) return;
    if (length > MAX_METADATA_BYTES) throw damaged(label, `a message claims a header of ${length} bytes`);
    const metadata = await queue.take(length);
    const message = guarded(label, () => parseMessage(metadata));
    if (message.bodyLength > maxBodyBytes) throw batchTooLarge(label, message.bodyLength, maxBodyBytes);
    yield { ...message, body: await queue.take(message.bodyLength) };
  }
}

/**
 * Other readers start from the footer, so writers take liberties before it. Polars writes the schema without its prefix
 * and the dictionaries last, and Arrow's JavaScript library leaves the schema out. Batches wait for what they need.
 */
async function* fileMessages(
  queue: ByteQueue,
  maxBodyBytes: number,
  hasDictionaries: () => boolean,
): AsyncGenerator<WholeMessage> {
  const { label } = queue;
  const words: number[] = [];
  let word;
  while ((word = await queue.take(4)).readInt32LE(0) !== CONTINUATION) {
    if (words.length * 4 > MAX_METADATA_BYTES) throw damaged(label, "it has no message");
    if (words.length > 0 || word.readInt32LE(0) !== 0) words.push(word.readInt32LE(0));
  }
  const body = Buffer.alloc(0);
  let hasSchema = words.length > 0;
  if (hasSchema) yield { ...guarded(label, () => parseMessage(asBuffer(Int32Array.from(words)))), body };

  const waiting: WholeMessage[] = [];
  let waitingBytes = 0;
  for await (const message of streamMessages(queue, Buffer.concat([word, await queue.take(4)]), maxBodyBytes)) {
    hasSchema ||= message.kind === MESSAGE_KIND.schema;
    if (hasSchema && (message.kind !== MESSAGE_KIND.records || hasDictionaries())) yield message;
    else if ((waitingBytes += message.header.bytes.length + message.bodyLength) <= maxBodyBytes) waiting.push(message);
    else
      throw new SeracError("invalid", `${label} is too large to have its schema or dictionaries last; write a stream`);
    if (hasDictionaries()) yield* waiting.splice(0);
  }
  const rest = await queue.takeUpTo(MAX_METADATA_BYTES);
  const header = guarded(label, () => footerSchemaOf(rest));
  if (!hasSchema) yield { kind: MESSAGE_KIND.schema, header, bodyLength: 0, body };
  yield* waiting;
}

function guarded<T>(label: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw damaged(label, error);
  }
}

function isFileStart(start: Buffer, label: string): boolean {
  const text = start.toString("latin1");
  if (text.startsWith(FILE_MAGIC)) return true;
  if (start.length === PREFIX_BYTES && start.readInt32LE(0) === CONTINUATION) return false;
  let problem = "is not an Arrow IPC stream or file";
  if (text === "") problem = "is empty; it must be an Arrow IPC stream or file";
  if (text.startsWith("PAR1")) problem = "is Parquet, not an Arrow IPC stream or file";
  if (text.startsWith("FEA1")) problem = "is Feather version 1, which cannot be read; write it as version 2";
  throw new SeracError("invalid", `${label} ${problem}`);
}

/** `rest` is all that follows the end-of-stream marker. */
function footerSchemaOf(rest: Buffer): FlatTable {
  const end = rest.length - 4 - FILE_MAGIC.length;
  if (end < 0 || rest.toString("latin1", end + 4) !== FILE_MAGIC) throw new Error("its footer is incomplete");
  const start = end - rest.readInt32LE(end);
  // More than padding before the footer means that a damaged length was taken for the marker.
  const isInPlace = start >= 0 && start < MAX_PADDING_BYTES;
  const schema = isInPlace && FlatTable.root(rest.subarray(start, end)).table(1);
  if (!schema) throw new Error("its footer is malformed");
  return schema;
}
