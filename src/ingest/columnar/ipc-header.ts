// apache-arrow loops over the lengths in a message's header without looking at the header's size, so one bad length
// makes it allocate until the process dies. These checks come first. Slot numbers are those of the format's .fbs files.
import { KIB } from "../../base/bytes.js";
import { SeracError } from "../../base/errors.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import { badColumn, sliceOf } from "./failures.js";

const MAX_DEPTH = 64;
/** apache-arrow compares every pair of names, in each batch. */
const MAX_FIELDS = 5000;
const MAX_NAME_BYTES = 4 * KIB;
/** apache-arrow throws on these without naming the column. */
const MISSING_TYPES: Readonly<Record<number, string>> = {
  22: "run-end encoded",
  25: "list view",
  26: "large list view",
};

/** A FlatBuffers table, read with every offset checked. */
class FlatTable {
  constructor(
    private readonly bytes: Buffer,
    readonly start = bytes.readUInt32LE(0),
    /** The bytes that vectors may still take. Tables can share them, which would make a small header a vast one. */
    private readonly budget = { left: 16 * bytes.length },
  ) {}

  byte(slot: number): number {
    const at = this.find(slot);
    return at === undefined ? 0 : this.bytes.readUInt8(at);
  }

  table(slot: number): FlatTable | undefined {
    const at = this.find(slot);
    return at === undefined ? undefined : this.tableAt(at);
  }

  /** The bytes of a string, or of a vector whose items have this width. */
  vector(slot: number, width = 1): Buffer {
    const start = this.table(slot)?.start;
    if (start === undefined) return Buffer.alloc(0);
    const items = sliceOf(this.bytes, start + 4, this.bytes.readUInt32LE(start) * width);
    if ((this.budget.left -= items.length) < 0) throw new Error("a message's header repeats itself");
    return items;
  }

  tables(slot: number): FlatTable[] {
    const items = this.vector(slot, 4);
    const first = items.byteOffset - this.bytes.byteOffset;
    return Array.from({ length: items.length / 4 }, (_, i) => this.tableAt(first + 4 * i));
  }

  private tableAt(at: number): FlatTable {
    return new FlatTable(this.bytes, at + this.bytes.readUInt32LE(at), this.budget);
  }

  private find(slot: number): number | undefined {
    const vtable = this.start - this.bytes.readInt32LE(this.start);
    const entry = 4 + 2 * slot;
    const offset = entry < this.bytes.readInt16LE(vtable) ? this.bytes.readInt16LE(vtable + entry) : 0;
    return offset === 0 ? undefined : this.start + offset;
  }
}

/** Throws unless apache-arrow can safely decode these bytes as a message. */
export function checkHeader(bytes: Buffer, label: string): void {
  const { MessageHeader } = loadArrow();
  const message = new FlatTable(bytes);
  checkPairs(message.tables(4));
  const kind = message.byte(1);
  const header = kind === MessageHeader.DictionaryBatch ? message.table(2)?.table(1) : message.table(2);
  if (!header) throw new Error("a message has no header");
  if (kind === MessageHeader.Schema) return checkSchema(header, label);
  header.vector(1, 16);
  header.vector(2, 16);
  header.vector(4, 8);
}

function checkPairs(pairs: readonly FlatTable[]): void {
  for (const pair of pairs) for (const slot of [0, 1]) pair.vector(slot);
}

function checkSchema(schema: FlatTable, label: string): void {
  if (schema.byte(0) !== 0) throw new SeracError("invalid", `${label} is big-endian, which cannot be read`);
  checkPairs(schema.tables(2));
  const { Type } = loadArrow();
  let count = 0;
  const checkField = (field: FlatTable, depth: number, parent?: string): void => {
    const name = field.vector(0);
    if (depth > MAX_DEPTH || ++count > MAX_FIELDS || name.length > MAX_NAME_BYTES) {
      const limits = `${MAX_FIELDS} fields, ${MAX_DEPTH} levels and names of ${MAX_NAME_BYTES} bytes`;
      throw new SeracError("invalid", `${label} has a schema past the limits of ${limits}`);
    }
    const column = parent ?? name.toString();
    const type = field.byte(2);
    const missing = MISSING_TYPES[type];
    if (missing)
      throw badColumn(label, column, `has the type ${missing}, which cannot be read; cast it to a plain one`);
    if (type === 0) throw new Error("its schema has a field without a type");
    if (type === Type.Union) field.table(3)?.vector(1, 4);
    if (type === Type.Timestamp) field.table(3)?.vector(1);
    checkPairs(field.tables(6));
    for (const child of field.tables(5)) checkField(child, depth + 1, column);
  };
  for (const field of schema.tables(1)) checkField(field, 1);
}

/** The schema in an IPC file's footer, as a message's header: apache-arrow reads a footer only with its whole file. */
export function footerAsHeader(footer: Buffer): Buffer {
  const schema = new FlatTable(footer).table(1);
  if (!schema) throw new Error("its footer has no schema");
  // The root's place | its vtable | the root: back to the vtable, on to the schema, version 5, the kind "schema".
  const head = Buffer.from(Uint16Array.of(16, 0, 10, 12, 8, 10, 4, 0, 12, 0, 0, 0, 4, 1, 0, 0).buffer);
  head.writeUInt32LE(head.length + schema.start - 20, 20);
  return Buffer.concat([head, footer]);
}
