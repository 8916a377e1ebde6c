import { join } from "node:path";
import type { Embedder } from "../../dist/models/embedder.js";
import { type Collection, type JudgedQuery, readLines, spaced } from "./collection.js";
import { embedPassages } from "./embeddings.js";
import { findDataset } from "./find-dataset.js";
import type { LabelledDataset } from "./labelled.js";

const FILE = "events.jsonl.gz";
const EPISODE_QUERIES = 300;
/** A kind of event is a query if it has this many reports, so that a perfect page is full. */
const MIN_REPORTS = 10;
const QUERY_VECTORS = 1000;

export interface StormEvent {
  readonly id: number;
  readonly state: string;
  readonly area: string;
  readonly event_type: string;
  readonly text: string;
  readonly episode_id: number | null;
  readonly episode_text: string | null;
}

/** NOAA's reports of severe weather. Of those that share a narrative, only the first is kept. */
export function loadStormEvents(folder?: string): StormEvent[] {
  const byText = new Map<string, StormEvent>();
  for (const line of readLines(join(findDataset("storm-events", [FILE], folder), FILE))) {
    const event: StormEvent = JSON.parse(line);
    if (!byText.has(event.text)) byText.set(event.text, event);
  }
  return [...byText.values()];
}

/** A document is a report's narrative alone. The judgments follow from its other fields, which are not indexed. */
export function stormCollection(events: readonly StormEvent[]): Collection {
  const byKind = queriesFrom(events, (event) => event.event_type);
  const byPlace = queriesFrom(events, (event) => `${event.event_type} in ${event.area}, ${event.state}`.toLowerCase());
  const byEpisode = queriesFrom(events, (event) => event.episode_text);
  return {
    name: "Storm events",
    documents: events.map(({ id, text }) => ({ key: String(id), text })),
    querySets: [
      { name: "kinds", queries: byKind.filter(({ relevant }) => relevant.size >= MIN_REPORTS) },
      { name: "episodes", queries: spaced(byEpisode, EPISODE_QUERIES) },
      { name: "places", queries: spaced(byPlace, EPISODE_QUERIES) },
    ],
  };
}

/** Each distinct text is a query, answered by the reports that give it. */
function queriesFrom(events: readonly StormEvent[], textOf: (event: StormEvent) => string | null): JudgedQuery[] {
  const keys = new Map<string, Set<string>>();
  for (const event of events) {
    const text = textOf(event);
    if (text?.trim()) keys.set(text, (keys.get(text) ?? new Set<string>()).add(String(event.id)));
  }
  return Array.from(keys, ([text, relevant]) => ({ text, relevant }));
}

/** The narratives' embeddings, labelled by the kind of event. Some are held out as the queries. */
export async function stormVectors(events: readonly StormEvent[], embedder: Embedder): Promise<LabelledDataset> {
  const texts = events.map(({ text }) => text);
  const embedded = await embedPassages(embedder, texts);
  const kinds = [...new Set(events.map((event) => event.event_type))];
  const all = events.map((_, at) => at);
  const heldOut = new Set(spaced(all, QUERY_VECTORS));
  const rows = all.filter((at) => !heldOut.has(at));
  return {
    name: "Storm events",
    metric: "cosine",
    rows: rows.map((at) => embedded[at]!),
    queries: Array.from(heldOut, (at) => embedded[at]!),
    labels: Uint8Array.from(rows, (at) => kinds.indexOf(events[at]!.event_type)),
  };
}
