import { eachSegment, pagesFrom } from "./segments.js";
import { KEYS_PER_GET } from "./source.js";
import type { Run } from "./run.js";

export interface Check {
  /** How many rows the source has. */
  readonly sourceRows: number;
  /** How many of them the target lacked, and has now. */
  readonly caughtUp: number;
}

/** Lists the source's keys once more, and copies the rows that the target lacks. `expected` is for the progress bar. */
export async function checkCopy(run: Run, expected: number): Promise<Check> {
  const { source, target, observer } = run;
  let [sourceRows, caughtUp] = [0, 0];

  await eachSegment(run.parallel, run.signal, async (segment, signal) => {
    let counted = 0;
    for await (const page of pagesFrom({ segment }, (place) => source.listKeys(place, signal), observer.notice)) {
      const missing = await target.missingKeys(page.items, signal);
      const fetched = await copyRows(run, missing, signal);
      // A missing row that could not be fetched has been deleted since it was listed.
      const rows = page.items.length - missing.length + fetched;
      const gained = page.isFirst ? rows - counted : rows;
      counted += gained;
      sourceRows += gained;
      caughtUp += fetched;
      observer.progress("Checking", sourceRows, Math.max(expected, sourceRows));
    }
  });
  return { sourceRows, caughtUp };
}

async function copyRows({ source, target }: Run, keys: readonly string[], signal: AbortSignal): Promise<number> {
  let copied = 0;
  for (let at = 0; at < keys.length; at += KEYS_PER_GET) {
    const rows = await source.getRows(keys.slice(at, at + KEYS_PER_GET), target.status.dimension, signal);
    await target.write(rows, signal);
    copied += rows.length;
  }
  return copied;
}
