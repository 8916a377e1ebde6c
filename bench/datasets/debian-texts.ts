import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { sampleBelow, seededRandom } from "../../dist/base/random.js";
import { findDataset } from "./find-dataset.js";

const LEAST_WORDS = 20;
/** Embedding takes time by the token, and a hundred thousand whole passages would take hours. */
const KEPT_WORDS = 24;
const DICTIONARY = "gcide.dict.dz";
const SEED = 7;

export interface Passage {
  readonly source: "gcide" | "linux" | "python";
  readonly text: string;
}

/** The starts of the distinct paragraphs of a dictionary and two manuals, in a seeded order. */
export function loadDebianTexts(count: number, folder?: string): Passage[] {
  const byText = new Map<string, Passage>();
  const add = (source: Passage["source"], document: string): void => {
    for (const text of passagesOf(document)) if (!byText.has(text)) byText.set(text, { source, text });
  };
  add("gcide", gunzipSync(readFileSync(join(findDataset("gcide", [DICTIONARY], folder), DICTIONARY))).toString());
  for (const page of pagesOf(findDataset("linux-doc", ["process/index.rst.txt"], folder))) add("linux", page);
  for (const page of pagesOf(findDataset("python-doc", ["library/index.rst.txt"], folder))) add("python", page);
  const all = [...byText.values()];
  return Array.from(sampleBelow(seededRandom(SEED), all.length, count), (at) => all[at]!);
}

function pagesOf(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".txt") && !path.startsWith("translations"))
    .sort()
    .map((path) => readFileSync(join(folder, path), "utf8"));
}

/** Markup, pronunciations and the rules of tables are no words. */
function passagesOf(document: string): string[] {
  return document
    .split(/\n\s*\n/)
    .map((block) => block.replace(/\\[^\\\n]*\\|\[1913 Webster\]|[`*{}]/g, "").split(/\s+/))
    .map((words) => words.filter((word) => /[a-z]/i.test(word)))
    .filter((words) => words.length >= LEAST_WORDS)
    .map((words) => words.slice(0, KEPT_WORDS).join(" "));
}
