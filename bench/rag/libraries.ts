// Three small collections on subjects far apart, each with questions that it can answer.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Collection, type Document, spaced } from "../datasets/collection.js";
import { findDataset } from "../datasets/find-dataset.js";
import { loadSciFact } from "../datasets/scifact.js";
import { loadStormEvents, stormCollection } from "../datasets/storm-events.js";

const DOCUMENTS = 600;
const KEPT_ANSWERS = 3;
const PYTHON_PARTS = ["faq", "tutorial", "howto"];
/** A heading of reStructuredText that asks something. */
const QUESTION = /^(\w.*\?)\n[-=~^]{4,}$/gm;

export interface Library {
  readonly name: string;
  readonly documents: readonly Document[];
  readonly questions: readonly string[];
}

export function loadLibraries(questions: number, folder?: string): Library[] {
  const storms = stormCollection(loadStormEvents(folder));
  return [pythonManuals(questions, folder), partOf(loadSciFact(folder), questions), partOf(storms, questions)];
}

/** The questions are the headings of the FAQ. They are taken out of its pages, which would otherwise quote them. */
function pythonManuals(count: number, folder: string | undefined): Library {
  const root = findDataset("python-doc", ["library/index.rst.txt"], folder);
  const pages = PYTHON_PARTS.flatMap((part) => readdirSync(join(root, part)).map((name) => `${part}/${name}`)).sort();
  const texts = pages.map((key) => ({ key, text: readFileSync(join(root, key), "utf8") }));
  const questions = texts.flatMap(({ text }) => Array.from(text.matchAll(QUESTION), (heading) => heading[1]!));
  const documents = texts.map(({ key, text }) => ({ key, text: text.replace(QUESTION, "") }));
  return { name: "Python manuals", documents, questions: spaced(questions, count) };
}

/** Some of the last set's queries, documents that answer them, and others. */
function partOf({ name, documents, querySets }: Collection, count: number): Library {
  const queries = spaced(querySets.at(-1)!.queries, count);
  const answers = new Set(queries.flatMap(({ relevant }) => [...relevant].slice(0, KEPT_ANSWERS)));
  const others = new Set(spaced(documents, DOCUMENTS));
  const kept = documents.filter((document) => answers.has(document.key) || others.has(document));
  return { name, documents: kept, questions: queries.map(({ text }) => text) };
}
