import type { DataType, Message, MessageHeader, RecordBatch, Schema, Vector } from "apache-arrow";
import { asBuffer } from "../../base/bytes.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import { sliceOf } from "./failures.js";
import { claimedLength, registerCodecs } from "./ipc-codecs.js";
import { batchTooLarge, type WholeMessage } from "./ipc-messages.js";

type BatchMessage = Message<MessageHeader.RecordBatch>;
type BatchHeader = Extract<ReturnType<BatchMessage["header"]>, { compression: unknown }>;

/** apache-arrow finds a value's bit with 32-bit arithmetic. */
const MAX_VALUES = 2 ** 31 - 1;

/** Gives apache-arrow the messages that follow a schema, each once it is known to fit its body and the limit. */
export class IpcDecoder {
  private dictionaries = new Map<number, Vector>();
  private readonly dictionaryBytes = new Map<number, number>();

  constructor(
    private readonly schema: Schema,
    private readonly label: string,
    private readonly maxBytes: number,
    private readonly onBatch: (bytes: number) => void,
  ) {
    registerCodecs();
  }

  get hasDictionaries(): boolean {
    return this.dictionaries.size === this.schema.dictionaries.size;
  }

  /** Undefined for a dictionary's message. */
  decode(whole: WholeMessage): RecordBatch | undefined {
    const { message, body } = whole;
    if (message.isRecordBatch()) {
      const types = this.schema.fields.map(({ type }) => type);
      this.check(message.header(), body, types);
      return this.read(whole);
    }
    if (!message.isDictionaryBatch()) throw new Error("another message stands where a batch should");
    const { id, isDelta, data } = message.header();
    const type = this.schema.dictionaries.get(id);
    if (!type) throw new Error("a dictionary belongs to no column");
    if (!isDelta) this.dictionaryBytes.delete(id);
    const bytes = this.check(data, body, [type]);
    // apache-arrow allocates a slot for each value of a dictionary.
    if (data.length > 8 * bytes + 1) throw new Error(`a dictionary of ${bytes} bytes claims ${data.length} values`);
    this.dictionaryBytes.set(id, (this.dictionaryBytes.get(id) ?? 0) + bytes);
    this.read(whole);
    return undefined;
  }

  /** Returns the size of the buffers, once decompressed. */
  private check(header: BatchHeader, body: Buffer, types: DataType[]): number {
    const { length, nodes, buffers, compression, variadicBufferCounts } = header;
    let node = 0;
    for (const type of types) {
      // apache-arrow would fill a short column with nulls.
      if (nodes[node]?.length !== length) throw new Error(`a batch of ${length} rows has a column of another length`);
      node += countNodes(type);
    }
    if (node !== nodes.length) throw new Error("a batch does not match its schema");
    if (nodes.some((each) => each.length < 0 || each.length > MAX_VALUES || each.nullCount < 0)) {
      throw new Error("a batch has a bad length");
    }
    if (variadicBufferCounts.reduce((sum, count) => sum + Math.abs(count), 0) > buffers.length) {
      throw new Error("a batch's views claim more buffers than it has");
    }
    let bytes = 0;
    for (const buffer of buffers) {
      const stored = sliceOf(body, buffer.offset, buffer.length);
      bytes += Math.max(stored.length, compression && stored.length > 0 ? claimedLength(stored) : 0);
    }
    const total = [...this.dictionaryBytes.values()].reduce((sum, each) => sum + each, bytes);
    if (total > this.maxBytes) throw batchTooLarge(this.label, total, this.maxBytes);
    this.onBatch(total);
    return bytes;
  }

  /** A reader for each message, since one that stayed open would wait for the next before it gave this one. */
  private read({ metadata, body }: WholeMessage): RecordBatch {
    const prefix = asBuffer(Int32Array.of(-1, metadata.length));
    const reader = loadArrow().RecordBatchReader.from([prefix, metadata, body, new Uint8Array(8)]);
    reader.reset(this.schema).open({ autoDestroy: false });
    for (const [id, dictionary] of this.dictionaries) reader.dictionaries.set(id, dictionary);
    this.dictionaries = reader.dictionaries;
    return reader.next().value;
  }
}

/** A dictionary's values have their nodes in a batch of their own. */
function countNodes(type: DataType): number {
  const children = loadArrow().DataType.isDictionary(type) ? [] : (type.children ?? []);
  return children.reduce((sum, child) => sum + countNodes(child.type), 1);
}
