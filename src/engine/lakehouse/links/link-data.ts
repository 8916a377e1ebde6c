import { corrupt } from "../../../base/errors.js";
import { newId } from "../../../base/ids.js";
import { copyCheckedJson, decodeCheckedJson, encodeCheckedJson } from "../../../storage/checked-json.js";
import { type ByteRange, listAll } from "../../../storage/store.js";
import type { VectorContext } from "../../../vectors/context.js";
import { linkDataPrefix } from "../../../vectors/layout.js";

type Kind = "files" | "rows" | "spares";

const FORMAT_VERSION = 1;

/** A link's objects. Each is written once, and is one or more blocks of checked JSON end to end. */
export class LinkData {
  readonly prefix: string;

  constructor(
    private readonly context: Pick<VectorContext, "store" | "runtime">,
    linkId: string,
  ) {
    this.prefix = linkDataPrefix(linkId);
  }

  keyOf(kind: Kind, id: string): string {
    return `${this.prefix}${kind}/${id}`;
  }

  /** Gives the object's id, and where each block ends. Bytes are an encoded block of the object `basisId`. */
  async write(kind: Kind, blocks: readonly object[], basisId = ""): Promise<{ id: string; ends: number[] }> {
    const id = newId(this.context.runtime);
    const key = this.keyOf(kind, id);
    const encoded = blocks.map((block) =>
      block instanceof Uint8Array
        ? copyCheckedJson(this.keyOf(kind, basisId), key, FORMAT_VERSION, block)
        : encodeCheckedJson(key, FORMAT_VERSION, block),
    );
    await this.context.store.put(key, Buffer.concat(encoded));
    let end = 0;
    return { id, ends: encoded.map(({ length }) => (end += length)) };
  }

  /** Of an object that has one block. */
  async read<Block>(kind: Kind, id: string): Promise<Block> {
    return this.decode(kind, id, await this.bytesOf(this.keyOf(kind, id)));
  }

  /** The blocks that lie between some offsets, in one request. */
  async readEncoded(kind: Kind, id: string, offset: number, ends: readonly number[]): Promise<Uint8Array[]> {
    const bytes = await this.bytesOf(this.keyOf(kind, id), { offset, length: ends.at(-1)! - offset });
    return ends.map((end, at) => bytes.subarray((ends[at - 1] ?? offset) - offset, end - offset));
  }

  decode<Block>(kind: Kind, id: string, encoded: Uint8Array): Block {
    return decodeCheckedJson(this.keyOf(kind, id), FORMAT_VERSION, encoded);
  }

  async idsOf(kind: Kind): Promise<string[]> {
    const prefix = this.keyOf(kind, "");
    return (await this.keysUnder(prefix)).map((key) => key.slice(prefix.length));
  }

  async keysUnder(prefix = this.prefix): Promise<string[]> {
    const keys: string[] = [];
    for await (const { key } of listAll(this.context.store, prefix)) keys.push(key);
    return keys;
  }

  private async bytesOf(key: string, range?: ByteRange): Promise<Uint8Array> {
    const stored = await this.context.store.get(key, range);
    if (!stored) throw corrupt(key, "is missing");
    return stored.bytes;
  }
}
