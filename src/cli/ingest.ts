import { quote } from "../base/errors.js";
import { ingestFiles, type IngestObserver } from "../engine/ingest-files.js";
import type { CheckedInput } from "../ingest/check-rows.js";
import { connected } from "./connect.js";
import type { IndexFlags } from "./flags.js";
import type { Reporter } from "./reporter.js";
import { countOf } from "./terminal-text.js";

export interface IngestFlags extends IndexFlags {
  readonly text?: string;
  readonly key?: string;
}

export async function ingest(path: string, flags: IngestFlags): Promise<void> {
  const { index, text, key } = flags;
  const { upserted, status } = await connected(flags, async (serac, reporter) => {
    const result = await ingestFiles(serac, { ...index, path, text, key }, observerFor(reporter));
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
  return {
    onReading: (rows) => reporter.progress("Checking", undefined, countOf(rows, "row")),
    onChecked: (input) => describeInput(input, reporter),
    onLoading: (rows, total) => {
      reporter.progress("Embedding", rows / total, `${rows.toLocaleString("en-US")} of ${countOf(total, "row")}`);
    },
    onIndexing: () => reporter.progress("Indexing"),
  };
}

function describeInput({ source, columns, doubts, textless, repeats }: CheckedInput, reporter: Reporter): void {
  const keys = columns.key ? `column ${quote(columns.key.name)}` : "a hash of each row's content";
  reporter.notice(`Text comes from column ${quote(columns.text.name)}, and keys from ${keys}.`);
  doubts.forEach((doubt) => reporter.warn(doubt));
  if (source.ignored) {
    const { count, first } = source.ignored;
    reporter.warn(`ignoring ${countOf(count, "file")} not named *.jsonl or *.ndjson, such as ${quote(first)}`);
  }
  if (textless) {
    reporter.warn(`skipping ${countOf(textless.count, "row")} with no text, first at ${textless.first}`);
  }
  if (repeats) {
    const count = `${repeats.isExact ? "" : "at least "}${countOf(repeats.count, "row")}`;
    reporter.warn(
      columns.key
        ? `${count} repeated an earlier key, first ${quote(repeats.key)} at ${repeats.first}; the last row with a key wins`
        : `${count} repeated an earlier row exactly, first at ${repeats.first}; one copy is kept`,
    );
  }
}
