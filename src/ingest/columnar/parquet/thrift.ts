import { Cursor } from "./encodings.js";

const TYPE = { false: 2, byte: 3, i64: 6, double: 7, binary: 8, list: 9, struct: 12 };
const LONG_LIST = 15;

/**
 * Throws unless the bytes start with a whole struct of Thrift's compact protocol. hyparquet allocates a list at the
 * length it claims, so this walk comes first.
 */
export function checkThrift(bytes: Buffer): void {
  const cursor = new Cursor(bytes);
  const nextByte = (): number => bytes.readUInt8(cursor.at++);

  function skip(type: number): void {
    if (type <= TYPE.byte) nextByte();
    else if (type <= TYPE.i64) while (nextByte() > 127);
    else if (type === TYPE.double) cursor.take(8);
    else if (type === TYPE.binary) cursor.take(cursor.count());
    else if (type === TYPE.list) skipList(nextByte());
    else if (type === TYPE.struct) skipFields();
    else throw new Error(`a value has the type ${type}`);
  }

  function skipList(header: number): void {
    for (let left = header >> 4 === LONG_LIST ? cursor.count() : header >> 4; left > 0; left--) skip(header & 15);
  }

  function skipFields(): void {
    for (let header; ((header = nextByte()) & 15) !== 0;) {
      if (header >> 4 === 0) cursor.count();
      // A boolean field's value is its type.
      if ((header & 15) > TYPE.false) skip(header & 15);
    }
  }

  skipFields();
}
