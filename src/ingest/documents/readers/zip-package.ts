// The XML parts of an Office file, each streamed out of its zip archive.
import { crc32 } from "node:zlib";
import { type Entry, fromBufferPromise, type ZipFile } from "yauzl";
import { DOCUMENT_LIMITS } from "../limits.js";
import { type MarkupHandler, MarkupParser } from "./markup.js";
import { fail, skipLargeExpansion } from "./unreadable.js";

export class ZipPackage {
  private readonly zip: ZipFile;
  /** By name in lower case, as the names of parts ignore case. */
  private readonly entries: ReadonlyMap<string, Entry>;
  private expandedBytes = 0;

  private constructor(zip: ZipFile, entries: ReadonlyMap<string, Entry>) {
    this.zip = zip;
    this.entries = entries;
  }

  /** Undefined if the archive's directory cannot be read. */
  static async open(bytes: Buffer): Promise<ZipPackage | undefined> {
    try {
      const zip = await fromBufferPromise(bytes, { validateEntrySizes: true });
      const entries = new Map<string, Entry>();
      for await (const entry of zip.eachEntry()) {
        if (/\.(?:xml|rels)$/i.test(entry.fileName)) entries.set(entry.fileName.toLowerCase(), entry);
      }
      return new ZipPackage(zip, entries);
    } catch {
      return undefined;
    }
  }

  get isEncrypted(): boolean {
    return [...this.entries.values()].some((entry) => entry.isEncrypted());
  }

  has(part: string): boolean {
    return this.entries.has(part.toLowerCase());
  }

  /** The handler gets names without their namespace prefix. A part that is missing is empty. */
  async parse(part: string, handler: Partial<MarkupHandler>): Promise<void> {
    const entry = this.entries.get(part.toLowerCase());
    if (!entry) return;
    // The stream fails as soon as it outgrows the size that is declared.
    if ((this.expandedBytes += entry.uncompressedSize) > DOCUMENT_LIMITS.expandedBytes) skipLargeExpansion();
    const parser = new MarkupParser("xml", {
      open: (name, attributes) => handler.open?.(localName(name), attributes),
      close: (name) => handler.close?.(localName(name)),
      text: (text) => handler.text?.(text),
    });
    let decoder: TextDecoder | undefined;
    for await (const chunk of this.chunksOf(entry)) {
      decoder ??= new TextDecoder(chunk[0] === 0xff ? "utf-16le" : chunk[0] === 0xfe ? "utf-16be" : "utf-8");
      parser.write(decoder.decode(chunk, { stream: true }));
    }
    parser.end();
  }

  private async *chunksOf(entry: Entry): AsyncGenerator<Buffer> {
    let checksum = 0;
    try {
      for await (const chunk of await this.zip.openReadStreamPromise(entry)) {
        checksum = crc32(chunk, checksum);
        yield chunk;
      }
    } catch {
      failDamagedPackage();
    }
    if (checksum !== entry.crc32) failDamagedPackage();
  }
}

export function failDamagedPackage(): never {
  fail("damaged: the DOCX file is corrupt or cut short");
}

export function localName(name: string): string {
  return name.slice(name.indexOf(":") + 1);
}
