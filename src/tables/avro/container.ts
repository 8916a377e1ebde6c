import { deflateRawSync } from "node:zlib";
import type avro from "avsc";
import { asBuffer, checksum } from "../../base/bytes.js";
import { corrupt, messageOf, quote, SeracError } from "../../base/errors.js";
import { lazy } from "../../base/lazy.js";
import { type Random, randomBelow } from "../../base/random.js";
import { checkSeal, nameSumOf } from "../seal.js";
import { Cursor } from "./bounds.js";
import { AVRO_CODECS } from "./codecs.js";
import { compileSchema, loadAvro, projectionOf } from "./schema.js";

// An Avro object container file. avsc frames these only through streams, which need the event loop.
//
//   header:      "Obj" 0x01 | metadata: map<bytes> | sync marker: 16 bytes
//   each block:  record count: long | length: long | the records, compressed | sync marker
//
// A sync marker is any 16 bytes, so Serac's holds the file's seal, little-endian:
//
//   "Serac" 1 | 2 random bytes | u32 CRC-32 of the name | u32 CRC-32 of the file, but for its sync markers
const MAGIC = Buffer.from("Obj\x01", "latin1");
const SYNC_BYTES = 16;
const SEAL_MAGIC = Buffer.from("Serac\x01", "latin1");
const [NAME_AT, CONTENT_AT] = [8, 12];
const SYNC: avro.Schema = { type: "fixed", name: "Sync", size: SYNC_BYTES };

const headerType = lazy(() =>
  loadAvro().Type.forSchema({
    type: "record",
    name: "Header",
    fields: [
      { name: "metadata", type: { type: "map", values: "bytes" } },
      { name: "sync", type: SYNC },
    ],
  }),
);
interface Header {
  readonly metadata: Record<string, Buffer>;
  readonly sync: Buffer;
}

const blockType = lazy(() =>
  loadAvro().Type.forSchema({
    type: "record",
    name: "Block",
    fields: [
      { name: "count", type: "long" },
      { name: "data", type: "bytes" },
      { name: "sync", type: SYNC },
    ],
  }),
);
interface Block {
  readonly count: number;
  readonly data: Buffer;
  readonly sync: Buffer;
}

export interface AvroFile {
  readonly metadata: Readonly<Record<string, string>>;
  readonly records: readonly unknown[];
}

/** `schemaJson` goes into the header as it is: avsc's own rendering would drop the field ids. `path` is where it will lie. */
export function encodeAvroFile(
  schemaJson: string,
  { metadata, records }: AvroFile,
  random: Random,
  path?: string,
): Uint8Array {
  const type = compileSchema(schemaJson);
  const sync = Buffer.from(Array.from({ length: SYNC_BYTES }, () => randomBelow(random, 256)));
  const entries = Object.entries({ ...metadata, "avro.schema": schemaJson, "avro.codec": "deflate" });
  const header: Header = { metadata: Object.fromEntries(entries.map(([k, v]) => [k, Buffer.from(v)])), sync };
  const parts = [MAGIC, headerType().toBuffer(header)];
  if (records.length > 0) {
    const data = deflateRawSync(Buffer.concat(records.map((record) => type.toBuffer(record))));
    parts.push(blockType().toBuffer({ count: records.length, data, sync } satisfies Block));
  }
  SEAL_MAGIC.copy(sync);
  sync.writeUInt32LE(nameSumOf(path), NAME_AT);
  const unmarked = parts.slice(1).map((part) => part.subarray(0, -SYNC_BYTES));
  sync.writeUInt32LE(
    unmarked.reduce((sum, part) => checksum(part, sum), checksum(MAGIC)),
    CONTENT_AT,
  );
  return Buffer.concat([MAGIC, ...unmarked.flatMap((part) => [part, sync])]);
}

/** A sealed file has one block at most. A file without a seal passes. */
function checkAvroSeal(key: string, bytes: Buffer, sync: Buffer, headerEnd: number): void {
  if (!SEAL_MAGIC.equals(sync.subarray(0, SEAL_MAGIC.length))) return;
  const ofHeader = checksum(bytes.subarray(0, headerEnd - SYNC_BYTES));
  const block = bytes.subarray(headerEnd, -SYNC_BYTES);
  const seal = { name: sync.readUInt32LE(NAME_AT), content: sync.readUInt32LE(CONTENT_AT) };
  checkSeal(key, seal, block.length > 0 ? checksum(block, ofHeader) : ofHeader);
}

interface Decoding {
  /** Of the fields at every depth, only those with these ids are read. */
  readonly fieldIds?: readonly number[];
  /** Gives the schema by which the records were really written. */
  readonly correct?: (schemaJson: string) => string;
}

/** Reads the records with the schema that the file carries. */
export function decodeAvroFile(key: string, bytes: Uint8Array, decoding: Decoding = {}): AvroFile {
  try {
    return decodeBlocks(key, asBuffer(bytes), decoding);
  } catch (error) {
    if (error instanceof SeracError) throw error;
    throw corrupt(key, `is not a valid Avro file: ${messageOf(error)}`, error);
  }
}

function decodeBlocks(key: string, bytes: Buffer, { fieldIds, correct }: Decoding): AvroFile {
  if (!MAGIC.equals(bytes.subarray(0, MAGIC.length))) throw new Error("it has the wrong magic number");
  const file = new Cursor(bytes, MAGIC.length);
  const header = take<Header>(file, headerType());
  checkAvroSeal(key, bytes, header.sync, file.offset);
  const metadata = Object.fromEntries(Object.entries(header.metadata).map(([k, v]) => [k, v.toString()]));
  const { "avro.schema": schemaJson, "avro.codec": codec = "null" } = metadata;
  if (schemaJson === undefined) throw new Error("it has no schema");
  const decompress = AVRO_CODECS.get(codec);
  if (!decompress) {
    throw new SeracError(
      "unsupported",
      `stored object "${key}" uses the Avro codec ${quote(codec)}; this release reads ${[...AVRO_CODECS.keys()].join(", ")}`,
    );
  }
  const written = compileSchema(correct?.(schemaJson) ?? schemaJson);
  const { type, resolver } = fieldIds
    ? projectionOf(written, schemaJson, fieldIds)
    : { type: written, resolver: undefined };
  const records: unknown[] = [];
  while (file.offset < bytes.length) {
    const { count, data, sync } = take<Block>(file, blockType());
    if (!sync.equals(header.sync)) throw new Error("a block ends in the wrong sync marker");
    const block = new Cursor(decompress(data));
    if (count > block.bytes.length) throw new Error(`a block is too short for its ${count} records`);
    for (let i = 0; i < count; i++) records.push(take(block, written, type, resolver));
    if (block.offset !== block.bytes.length) throw new Error("a block has bytes after its last record");
  }
  return { metadata, records };
}

function take<T>(cursor: Cursor, written: avro.Type, type = written, resolver?: avro.Resolver): T {
  cursor.check(written);
  const { value, offset } = type.decode(cursor.bytes, cursor.offset, resolver);
  cursor.offset = offset;
  return value;
}
