// Cuts Arrow IPC into messages, so that each is checked before apache-arrow reads it. Its own readers would also hold a
// whole file, and take a stream that is cut short between two messages for a whole one.
//
//   message: 0xFFFFFFFF | metadata length: i32 | metadata | body
//   stream:  schema message | dictionary and record batch messages | 0xFFFFFFFF | 0
//   file:    "ARROW1" | padding | stream | footer | footer length: i32 | "ARROW1"
import type { Message } from "apache-arrow";
import { asBuffer, MIB } from "../../base/bytes.js";
import { SeracError } from "../../base/errors.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import { damaged, guarded } from "./failures.js";
import { checkHeader, footerAsHeader } from "./ipc-header.js";

export interface WholeMessage {
  readonly message: Message;
  readonly metadata: Buffer;
  readonly body: Buffer;
}

const PREFIX_BYTES = 8;
const FILE_MAGIC = "ARROW1";
const CONTINUATION = -1;
const MAX_METADATA_BYTES = 16 * MIB;
/** One without its prefix has no length, so its end is looked for a word at a time. */
const MAX_BARE_SCHEMA_BYTES = 2 * MIB;
const MAX_PADDING_BYTES = 64;

function parseMessage(metadata: Buffer, label: string): WholeMessage {
  return guarded(label, () => {
    checkHeader(metadata, label);
    const message = loadArrow().Message.decode(metadata);
    if (message.bodyLength < 0) throw new Error(`a message claims a body of ${message.bodyLength} bytes`);
    return { message, metadata, body: Buffer.alloc(0) };
  });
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
    readonly onBatch: (bytes: number) => void,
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

/**
 * `hasDictionaries` says whether the caller has been given the schema and every dictionary that it names. `onBatch` is
 * told the size of each body before it is read.
 */
export async function* readMessages(
  bytes: AsyncIterable<Uint8Array>,
  label: string,
  maxBodyBytes: number,
  hasDictionaries: () => boolean,
  onBatch: (bytes: number) => void = () => {},
): AsyncGenerator<WholeMessage> {
  const chunks = bytes[Symbol.asyncIterator]();
  const queue = new ByteQueue(chunks, label, onBatch);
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
    const parsed = parseMessage(await queue.take(length), label);
    const { message } = parsed;
    if (message.bodyLength > maxBodyBytes) throw batchTooLarge(label, message.bodyLength, maxBodyBytes);
    queue.onBatch(message.bodyLength);
    yield { ...parsed, body: await queue.take(message.bodyLength) };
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
  for (let taken = 0; (word = await queue.take(4)).readInt32LE(0) !== CONTINUATION; taken += 4) {
    if (taken > (words.length > 0 ? MAX_BARE_SCHEMA_BYTES : MAX_PADDING_BYTES))
      throw damaged(label, "it has no message");
    if (words.length > 0 || word.readInt32LE(0) !== 0) words.push(word.readInt32LE(0));
  }
  let hasSchema = words.length > 0;
  if (hasSchema) yield parseMessage(asBuffer(Int32Array.from(words)), label);

  const waiting: WholeMessage[] = [];
  let waitingBytes = 0;
  for await (const whole of streamMessages(queue, Buffer.concat([word, await queue.take(4)]), maxBodyBytes)) {
    const { message, metadata, body } = whole;
    hasSchema ||= message.isSchema();
    if (hasSchema && (!message.isRecordBatch() || hasDictionaries())) yield whole;
    else if ((waitingBytes += metadata.length + body.length) <= maxBodyBytes) waiting.push(whole);
    else
      throw new SeracError("invalid", `${label} is too large to have its schema or dictionaries last; write a stream`);
    if (hasDictionaries()) yield* waiting.splice(0);
  }
  const rest = await queue.takeUpTo(MAX_METADATA_BYTES);
  const header = guarded(label, () => footerSchemaOf(rest));
  if (!hasSchema) yield parseMessage(header, label);
  yield* waiting;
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
function footerSchemaOf(rest: Buffer): Buffer {
  const end = rest.length - 4 - FILE_MAGIC.length;
  if (end < 0 || rest.toString("latin1", end + 4) !== FILE_MAGIC) throw new Error("its footer is incomplete");
  const start = end - rest.readInt32LE(end);
  // More than padding before the footer means that a damaged length was taken for the marker.
  if (start < 0 || start >= MAX_PADDING_BYTES) throw new Error("its footer is malformed");
  return footerAsHeader(rest.subarray(start, end));
}
