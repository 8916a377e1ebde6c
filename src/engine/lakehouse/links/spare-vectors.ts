import { createHash } from "node:crypto";
import { asBuffer } from "../../../base/bytes.js";
import { unless } from "../../../base/errors.js";
import type { LinkData } from "./link-data.js";
import { KeysByText } from "./packed-keys.js";
import { hashOfText } from "./row-maker.js";

/** The text itself is not kept. The vector is float32 in base64. */
type Spare = [textHash: number, digest: string, vector: string];

export const digestOf = (text: string): string => createHash("sha256").update(text).digest("base64");

/**
 * The vectors of texts that pass from one key to another, stored before their old rows are overwritten. They stay until
 * a round completes, so a crash loses none.
 */
export class SpareVectors {
  private readonly objectIds = new KeysByText();
  private loading: Promise<void> | undefined;

  constructor(private readonly data: LinkData) {}

  async keep(vectors: ReadonlyMap<string, Float32Array>): Promise<void> {
    if (vectors.size === 0) return;
    const spares = Array.from(vectors, ([text, vector]): Spare => [
      hashOfText(text),
      digestOf(text),
      asBuffer(vector).toString("base64"),
    ]);
    this.note((await this.data.write("spares", [spares])).id, spares);
  }

  /** Adds to `found` those that it has of these texts. */
  async find(texts: readonly string[], found: Map<string, Float32Array>): Promise<void> {
    if (texts.length > 0) await (this.loading ??= this.load());
    const objectIds = new Set(texts.flatMap((text) => this.objectIds.find(hashOfText(text)) ?? []));
    if (objectIds.size === 0) return;
    const byDigest = new Map(texts.map((text) => [digestOf(text), text]));
    for (const id of objectIds) {
      for (const [, digest, vector] of await this.read(id)) {
        const text = byDigest.get(digest);
        if (text !== undefined) found.set(text, new Float32Array(new Uint8Array(Buffer.from(vector, "base64")).buffer));
      }
    }
  }

  /** Takes in those of the rounds before. */
  private async load(): Promise<void> {
    for (const id of await this.data.idsOf("spares")) this.note(id, await this.read(id));
  }

  private note(id: string, spares: readonly Spare[]): void {
    for (const [textHash] of spares) this.objectIds.add(textHash, id);
  }

  /** The texts of a damaged object are embedded again. */
  private async read(id: string): Promise<Spare[]> {
    return (await this.data.read<Spare[]>("spares", id).catch(unless("corrupt"))) ?? [];
  }
}
