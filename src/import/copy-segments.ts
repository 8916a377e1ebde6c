import { type Checkpoint, type Progress, rowsOf, type SegmentProgress } from "./checkpoint.js";
import type { Run } from "./run.js";
import { eachSegment, pagesFrom } from "./segments.js";
import type { Place } from "./source.js";

/** Copies what `progress` lacks, and keeps it and the checkpoint up to date. Resolves to how many rows it wrote. */
export async function copySegments(run: Run, progress: Progress, checkpoint: Checkpoint): Promise<number> {
  const { source, target, observer } = run;
  const { segments } = progress;
  let written = 0;
  await eachSegment(run.parallel, run.signal, async (segment, signal) => {
    const { token, isDone } = segments[segment]!;
    if (isDone) return;
    const read = (place: Place) => source.listRows(place, target.status.dimension, signal);
    for await (const { items, nextToken, isFirst } of pagesFrom({ segment, token }, read, observer.notice)) {
      // The order is what makes a crash safe: a token is kept only once the rows before it are.
      await target.write(items, signal);
      written += items.length;
      const rows = (isFirst ? 0 : segments[segment]!.rows) + items.length;
      segments[segment] = nextToken === undefined ? { rows, isDone: true } : { rows, token: nextToken };
      await checkpoint.write(progress);
      observer.progress("Copying", rowsOf(segments), estimateTotal(segments));
    }
  });
  return written;
}

/** S3 Vectors does not tell how many rows an index has, but its segments should be of about one size. */
function estimateTotal(segments: readonly SegmentProgress[]): number | undefined {
  const done = segments.filter(({ isDone }) => isDone);
  if (done.length === 0) return undefined;
  const usual = rowsOf(done) / done.length;
  return Math.round(segments.reduce((sum, { rows, isDone }) => sum + (isDone ? rows : Math.max(rows, usual)), 0));
}
