// avsc believes the count of an array or a map, and reads on past the end of its bytes: five bad bytes keep it busy for
// minutes. So each value is walked here first.
import type avro from "avsc";

/** Records and nulls take no bytes of their own, so bytes alone would not bound the work. */
const EMPTY_STEPS_PER_BYTE = 4;

export class Cursor {
  private emptyStepsLeft: number;

  constructor(
    readonly bytes: Buffer,
    public offset = 0,
  ) {
    this.emptyStepsLeft = EMPTY_STEPS_PER_BYTE * bytes.length;
  }

  /** Throws unless a whole value of the type lies at the offset. */
  check(type: avro.Type): void {
    const start = this.offset;
    walkOf(type)(this);
    this.offset = start;
  }

  skip(length: number): void {
    if (length === 0 && --this.emptyStepsLeft < 0) throw new Error("it has far more values than bytes");
    if (!(length >= 0 && (this.offset += length) <= this.bytes.length)) throw new Error("it ends early");
  }

  long(): number {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.bytes[this.offset++];
      if (byte === undefined) throw new Error("it ends early");
      value += (byte & 127) * weight;
      if (byte < 128) return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
    }
  }
}

type Walk = (cursor: Cursor) => void;

const SIZES: Partial<Record<string, number>> = { null: 0, boolean: 1, float: 4, double: 8 };
const walks = new WeakMap<avro.Type, Walk>();
const walkBytes: Walk = (cursor) => cursor.skip(cursor.long());

function walkOf(type: avro.Type): Walk {
  if (!walks.has(type)) {
    // For a type that holds itself.
    walks.set(type, (cursor) => walks.get(type)!(cursor));
    walks.set(type, compileWalk(type));
  }
  return walks.get(type)!;
}

/** A type's name says which class it has, which makes the casts safe. */
function compileWalk(type: avro.Type): Walk {
  const name = type.typeName.split(":")[0]!;
  const size = name === "fixed" ? (type as avro.types.FixedType).size : SIZES[name];
  if (size !== undefined) return (cursor) => cursor.skip(size);
  if (name === "bytes" || name === "string") return walkBytes;
  if (name === "array") return walkOfBlocks(walkOf((type as avro.types.ArrayType).itemsType));
  if (name === "map") return walkOfBlocks(inTurn([walkBytes, walkOf((type as avro.types.MapType).valuesType)]));
  if (name === "record" || name === "error")
    return inTurn((type as avro.types.RecordType).fields.map((field) => walkOf(field.type)));
  if (name !== "union") return (cursor) => void cursor.long();
  const branches = (type as avro.types.UnwrappedUnionType).types.map(walkOf);
  return (cursor) => {
    const branch = branches[cursor.long()];
    if (!branch) throw new Error("a union has no such branch");
    branch(cursor);
  };
}

function inTurn(parts: readonly Walk[]): Walk {
  return (cursor) => {
    cursor.skip(0);
    for (const part of parts) part(cursor);
  };
}

/** A negative count is followed by the block's size, by which avsc skips a field that is not wanted. */
function walkOfBlocks(item: Walk): Walk {
  return (cursor) => {
    for (let count = cursor.long(); count !== 0; count = cursor.long()) {
      const end = count < 0 ? cursor.long() + cursor.offset : undefined;
      for (let i = 0; i < Math.abs(count); i++) item(cursor);
      if (Number.isNaN(count) || cursor.offset !== (end ?? cursor.offset))
        throw new Error("a block has the wrong size");
    }
  };
}
