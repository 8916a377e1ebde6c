import { randomBelow, seededRandom } from "../../dist/base/random.js";
import { type Collection, type Document, type QuerySet, spaced } from "../datasets/collection.js";

const COUNT = 100;
const TOPIC_WORDS = 8;

/** Those of one shape differ only in their digits, so that their parts alone do not tell them apart. */
const SHAPES: readonly ((serial: number) => string)[] = [
  (serial) => `CVE-2024-${3000 + serial}`,
  (serial) => `ERR_SENSOR_RESET_${serial}`,
  (serial) => `INC${48_000 + serial}`,
  (serial) => `10.42.7.${serial}`,
];

/** Copies of some documents, each with an identifier added that no other holds, and queries for those identifiers. */
export function plantIdentifiers({ documents }: Collection): { documents: Document[]; querySets: QuerySet[] } {
  const random = seededRandom(1);
  const planted = spaced(documents, COUNT).map(({ text }, serial) => {
    const id = SHAPES[serial % SHAPES.length]!(serial);
    return { key: `planted-${serial}`, id, text: `${text} Logged as ${id}.`, original: text };
  });
  const topicOf = (text: string): string => text.split(/\s+/).slice(0, TOPIC_WORDS).join(" ");
  const set = (name: string, ask: (id: string, original: string) => string): QuerySet => ({
    name,
    queries: planted.map(({ key, id, original }) => ({ text: ask(id, original), relevant: new Set([key]) })),
  });
  return {
    documents: planted.map(({ key, text }) => ({ key, text })),
    querySets: [
      set("alone", (id) => id),
      set("in a question", (id) => `What do we know about ${id} and how did it end?`),
      set("beside its row's first words", (id, original) => `${topicOf(original)} ${id}`),
      set(OFF_TOPIC, (id) => `${topicOf(documents[randomBelow(random, documents.length)]!.text)} ${id}`),
    ],
  };
}

/** Two rows then have a claim to be first, so it is no target. */
export const OFF_TOPIC = "beside another row's first words";
