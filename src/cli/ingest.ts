import { quote } from "../base/errors.js";
import { ingestFiles, type IngestObserver } from "../engine/ingest-files.js";
import type { CheckedInput } from "../ingest/check-rows.js";
import type { Plan } from "../ingest/plan.js";
import { FORMAT_NAMES } from "../ingest/source.js";
import { connected } from "./connect.js";
import type { IngestFlags } from "./ingest-flags.js";
import type { Reporter } from "./reporter.js";
import { countOf } from "./terminal-text.js";

const MAX_LISTED = 10;

export async function ingest(path: string, flags: IngestFlags): Promise<void> {
  const { index, column: columns, ...options } = flags;
  const { upserted, status } = await connected(flags, async (serac, reporter) => {
    const result = await ingestFiles(serac, { ...options, ...index, path, columns }, observerFor(reporter));
    result.warnings.forEach((warning) => reporter.warn(warning));
    if (result.truncated > 0) {
      reporter.warn(
        `${countOf(result.truncated, "row")} outran the model's window; such a text is stored whole, but found by its beginning only`,
      );
    }
    return result;
  });
  process.stdout.write(
    `Loaded ${countOf(upserted, "row")} into ${index.bucket}/${index.index}, which now has ${countOf(status.rows, "row")}.\n`,
  );
}

function observerFor(reporter: Reporter): IngestObserver {
  let task = "Embedding";
  const show = (name: string, rows: number, total: number): void =>
    reporter.advance(name, rows / total, `${rows.toLocaleString("en-US")} of ${countOf(total, "row")}`);
  return {
    onReading(rows, total) {
      if (total === undefined) reporter.advance("Reading", undefined, countOf(rows, "row"));
      else show("Checking", rows, total);
    },
    onChecked(input) {
      if (input.plan.columns.dimension !== undefined) task = "Loading";
      describePlan(input.plan, reporter);
      describeInput(input, reporter);
    },
    onLoading: (rows, total) => show(task, rows, total),
    onIndexing: () => reporter.progress("Indexing"),
  };
}

function describePlan({ columns, schema, canEmbed }: Plan, reporter: Reporter): void {
  const { text, key, vector, dimension, isExport } = columns;
  const own = isExport ? "the export" : undefined;
  const keys = key ? `column ${quote(key.name)}` : (own ?? "a hash of each row's content");
  reporter.notice(
    text
      ? `Text comes from column ${quote(text.name)}, and keys from ${keys}.`
      : `There is no text; keys come from ${keys}.`,
  );
  if (dimension !== undefined) {
    const advice = canEmbed ? "" : " To search them by the meaning of a text, a new index needs their --model.";
    reporter.notice(
      `Vectors of ${countOf(dimension, "dimension")} come from ${vector ? `column ${quote(vector.name)}` : own}.${advice}`,
    );
  }
  const typed = schema?.columns.filter(({ type }) => type !== "string") ?? [];
  if (typed.length === 0) return;
  const listed = typed.slice(0, MAX_LISTED).map(({ name, type }) => `${quote(name)} (${type})`);
  reporter.notice(`Declared types: ${listed.join(", ")}${typed.length > MAX_LISTED ? " and more" : ""}.`);
}

function describeInput({ source, plan, doubts, skipped, repeats }: CheckedInput, reporter: Reporter): void {
  const { columns } = plan;
  doubts.forEach((doubt) => reporter.warn(doubt));
  if (source.ignored) {
    const { count, first } = source.ignored;
    reporter.warn(`ignoring ${countOf(count, "file")} not named as ${FORMAT_NAMES}, such as ${quote(first)}`);
  }
  if (skipped) {
    const lack = columns.vector ? "no text and no vector" : "no text";
    reporter.warn(`skipping ${countOf(skipped.count, "row")} with ${lack}, first at ${skipped.first}`);
  }
  if (repeats) {
    const count = `${repeats.isExact ? "" : "at least "}${countOf(repeats.count, "row")}`;
    reporter.warn(
      columns.key || columns.isExport
        ? `${count} repeated an earlier key, first ${quote(repeats.key)} at ${repeats.first}; the last row with a key wins`
        : `${count} repeated an earlier row exactly, first at ${repeats.first}; one copy is kept`,
    );
  }
}
