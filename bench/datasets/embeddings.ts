import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Embedder } from "../../dist/models/embedder.js";
import { OUTPUT_FOLDER } from "../paths.js";

const FOLDER = join(OUTPUT_FOLDER, "embeddings");
export const TEXTS_PER_FILE = 256;

/** What an upsert would make of each text. Batches are cached under a hash of the model's name and their texts. */
export async function embedPassages(embedder: Embedder, texts: readonly string[]): Promise<Float32Array[]> {
  const { model, dimension } = embedder;
  mkdirSync(FOLDER, { recursive: true });
  const all: Float32Array[] = [];
  for (let from = 0; from < texts.length; from += TEXTS_PER_FILE) {
    const batch = texts.slice(from, from + TEXTS_PER_FILE);
    const hash = createHash("sha256").update(JSON.stringify([model, batch]));
    const path = join(FOLDER, `${hash.digest("hex")}.f32`);
    if (!existsSync(path)) {
      const { vectors } = await embedder.embed(batch, "passage");
      writeFileSync(`${path}.${process.pid}`, Float32Array.from(vectors.flatMap((vector) => [...vector])));
      renameSync(`${path}.${process.pid}`, path);
    }
    const values = new Float32Array(new Uint8Array(readFileSync(path)).buffer);
    all.push(...batch.map((_, i) => values.subarray(i * dimension, (i + 1) * dimension)));
  }
  return all;
}
