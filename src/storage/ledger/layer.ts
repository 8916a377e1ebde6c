import { compareUtf8 } from "../../base/utf8-order.js";
import type { Line } from "./lines.js";

/** Some changes to a ledger, sorted by key. */
export interface Layer {
  /** DELETED if this layer deletes the record, and undefined if it says nothing of it. */
  find(key: string): string | undefined | Promise<string | undefined>;
  /** The lines whose keys are not before `start`. */
  linesFrom(start: string): Iterator<Line, void> | AsyncIterator<Line, void>;
}

/** Each key once, from the first of the layers that has it. */
export async function* mergeLayers(layers: readonly Layer[], start: string): AsyncGenerator<Line, void> {
  const sources = layers.map((layer) => layer.linesFrom(start));
  const heads = await Promise.all(sources.map(async (source) => (await source.next()).value));
  for (;;) {
    let least: Line | undefined;
    for (const head of heads) if (head && (!least || compareUtf8(head[0], least[0]) < 0)) least = head;
    if (!least) return;
    yield least;
    for (const [i, source] of sources.entries()) if (heads[i]?.[0] === least[0]) heads[i] = (await source.next()).value;
  }
}
