// Copies an index from an S3 Vectors endpoint: describe, copy by segments, check the keys, flush, count.
import { quote, SeracError } from "../base/errors.js";
import type { Store } from "../storage/store.js";
import type { IndexName } from "../vectors/root.js";
import type { Row } from "../vectors/row.js";
import { checkCopy } from "./check-copy.js";
import { Checkpoint, noProgress, type Progress, rowsOf } from "./checkpoint.js";
import { copySegments } from "./copy-segments.js";
import type { Run } from "./run.js";
import type { SourceIndex } from "./source.js";
import { Target, type TargetApi, type TextSettings } from "./target.js";

/** Where langchain-aws keeps a document's text. */
const LANGCHAIN_TEXT = "_page_content";

export interface ImportRequest extends Omit<Run, "target"> {
  readonly serac: TargetApi;
  readonly index: IndexName;
  readonly settings: TextSettings;
  readonly checkpoints: Store;
  /** Ignores what earlier runs have copied. */
  readonly restart?: boolean;
}

export interface ImportResult {
  /** The source's ARN. */
  readonly source: string;
  /** Rows that this run wrote, and rows that earlier runs had written. */
  readonly copied: number;
  readonly resumed: number;
  readonly sourceRows: number;
  readonly targetRows: number;
  /** Why the counts are not as they should be. */
  readonly mismatch?: string;
}

export async function importIndex(request: ImportRequest): Promise<ImportResult> {
  const { source, observer, signal } = request;
  const described = await source.describe(signal);
  const sample = await source.sample(described.dimension, signal);
  const target = await Target.open(request.serac, request.index, request.settings, described, sample, signal);
  const run = { ...request, target };
  announce(run, described, sample);

  const route = { sourceHost: source.host, sourceArn: described.arn, targetTable: target.table };
  const checkpoint = new Checkpoint(request.checkpoints, route);
  const saved = await (request.restart ? checkpoint.read().catch(() => undefined) : checkpoint.read());
  const progress = progressToResume(run, described, saved, request.restart);
  const resumed = rowsOf(progress.segments);
  await checkpoint.write(progress);

  const written = await copySegments(run, progress, checkpoint);
  const { sourceRows, caughtUp } = await checkCopy(run, rowsOf(progress.segments));
  if (caughtUp > 0) observer.warn(`the check found ${caughtUp} of the source's rows missing, and copied them`);
  if ((await source.describe(signal)).creationTime !== described.creationTime) {
    throw new SeracError("conflict", `${source.label} was deleted and made again during the import`);
  }
  observer.progress("Indexing", sourceRows);
  const targetRows = await target.finish(signal);
  const mismatch = mismatchOf(sourceRows, targetRows, progress.beganEmpty);
  // After a mismatch it stays, so that the same command checks again and does not pass for having forgotten.
  if (!mismatch) await checkpoint.remove();
  return { source: described.arn, copied: written + caughtUp, resumed, sourceRows, targetRows, mismatch };
}

function announce({ source, target, observer }: Run, { textFields }: SourceIndex, sample: readonly Row[]): void {
  const { bucket, index, textField, schema } = target.status;
  observer.notice(
    `Copying ${source.label} at ${source.host} into ${target.isNew ? "the new " : ""}${bucket}/${index}.`,
  );
  if (schema) observer.warn("the index declares columns, and converts their values to the declared types");
  if (!target.isNew) return;
  const others = textFields.filter(({ field }) => field !== textField).map(({ field }) => quote(field));
  if (others.length > 0) {
    observer.warn(`text search on ${others.join(", ")} is not copied; add it with UpdateMetadataConfiguration`);
  }
  if (textField !== LANGCHAIN_TEXT && sample.some(({ metadata }) => metadata?.[LANGCHAIN_TEXT] !== undefined)) {
    observer.warn(`for keyword search, delete the index and import with --text ${LANGCHAIN_TEXT}, which the rows have`);
  }
}

function progressToResume(run: Run, { creationTime }: SourceIndex, saved?: Progress, restart = false): Progress {
  const { target, observer } = run;
  const isSameSource = saved?.sourceCreationTime === creationTime;
  if (isSameSource && !restart) {
    observer.notice(`Resuming after ${rowsOf(saved.segments).toLocaleString("en-US")} of its rows.`);
    return saved;
  }
  const isEmpty = target.status.rows === 0;
  if (saved && !isSameSource) observer.warn("the source was made again since the last run, so all of it is copied");
  if (!saved && !isEmpty) observer.notice("The index has rows already. Those with the source's keys are replaced.");
  return noProgress(creationTime, isEmpty || (saved?.beganEmpty ?? false));
}

function mismatchOf(sourceRows: number, targetRows: number, beganEmpty: boolean): string | undefined {
  if (targetRows === sourceRows || (targetRows > sourceRows && !beganEmpty)) return undefined;
  const cause =
    targetRows < sourceRows
      ? "the source gained rows or lists a key twice, or rows were deleted from the index"
      : "rows were deleted from the source after they were copied, or something else writes to the index";
  return `the counts differ, ${sourceRows} in the source and ${targetRows} in the index: ${cause}`;
}
