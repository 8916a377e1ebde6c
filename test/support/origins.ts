import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import type { Operations } from "../../src/engine/operations.js";
import type { IndexName } from "../../src/vectors/root.js";
import { testFolder } from "./engines.js";
import { writeTinyModel } from "./tiny-model.js";

export const NO_CHANGE = { added: 0, updated: 0, unchanged: 0, removed: 0, skipped: 0, failed: 0 };

/** A model folder for all the tests of a file. */
export function sharedTinyModel(): string {
  const folder = mkdtempSync(join(tmpdir(), "serac-model-"));
  beforeAll(async () => void (await writeTinyModel(folder)));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Writes files by their paths, into a new folder by default, and returns the folder's real path. */
export function writeTree(files: Record<string, string | Uint8Array>, folder = testFolder()): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return realpathSync(folder);
}

/** Markdown with a section, and so a chunk, for each topic. */
export function manual(...topics: string[]): string {
  const section = (topic: string) => `# On ${topic}\n\n${`This part is about ${topic} and no other thing. `.repeat(9)}`;
  return topics.map(section).join("\n\n");
}

/** An index's rows in key order, less the time at which each was made. */
export async function chunksIn(serac: Pick<Operations, "query">, name: IndexName) {
  const { hits } = await serac.query({ ...name, where: "true", topK: 10_000, includeVectors: true });
  return hits.map(({ key, vector, metadata }) => ({
    key,
    vector: vector!.map((value) => Math.round(value * 1000) + 0),
    metadata: Object.fromEntries(Object.entries(metadata).filter(([field]) => field !== "indexed_at")),
  }));
}

export async function sourcesIn(serac: Pick<Operations, "query">, name: IndexName) {
  return [...new Set((await chunksIn(serac, name)).map(({ metadata }) => metadata.source))];
}
