import { quote, refuse, unless } from "../base/errors.js";
import { ingestFiles, type IngestObserver } from "../engine/ingest-files.js";
import { openUserTable } from "../engine/lakehouse/sources/user-table.js";
import type { CheckedInput } from "../ingest/check-rows.js";
import { CHUNK_SCHEMA } from "../ingest/chunks/chunk-rows.js";
import { guessKind, type InputKind } from "../ingest/origins/input-kind.js";
import { isS3Url } from "../ingest/origins/origin.js";
import type { Plan } from "../ingest/plan.js";
import { DATA_NAME, FORMAT_NAMES } from "../ingest/source.js";
import type { PinnedTable } from "../tables/pinned-table.js";
import { connected, type Connection } from "./connect.js";
import { ingestDocuments, originOptionsOf } from "./ingest-documents.js";
import type { IngestFlags, KindChoice } from "./ingest-flags.js";
import { namedTableOf, readNamedTable } from "./named-table.js";
import { printJson } from "./print-json.js";
import type { Reporter } from "./reporter.js";
import { countOf } from "./terminal-text.js";

const MAX_LISTED = 10;

export function ingest(path: string, flags: IngestFlags, choice: KindChoice | undefined): Promise<void> {
  const work = async (serac: Connection, reporter: Reporter): Promise<void> => {
    const ingestTable = async (table: PinnedTable): Promise<void> => {
      announceTable(path, table, choice, reporter);
      await ingestRows(path, flags, serac, reporter, table);
    };
    const named = await namedTableOf(path);
    if (named) return readNamedTable(named, flags, serac, ingestTable);
    const found = await openUserTable(path, { endpoint: flags.sourceEndpoint ?? flags.s3Endpoint });
    if (!found) return ingestPath(path, flags, choice, serac, reporter);
    await ingestTable(found.table).finally(() => found.close());
  };
  return connected(flags, work, { background: flags.watch });
}

function announceTable(path: string, table: PinnedTable, choice: KindChoice | undefined, reporter: Reporter): void {
  const [format, version] = table.format === "delta" ? ["a Delta Lake", "version"] : ["an Iceberg", "snapshot"];
  if (choice?.kind === "documents") {
    refuse(`${quote(path)} is ${format} table, and ${choice.by} is for documents; to follow a table, use serac link`);
  }
  const at = table.snapshotId === undefined ? "" : `, at ${version} ${table.snapshotId}`;
  reporter.notice(`Reading ${quote(path)} as ${format} table${at}.`);
}

async function ingestPath(
  path: string,
  flags: IngestFlags,
  given: KindChoice | undefined,
  serac: Connection,
  reporter: Reporter,
): Promise<void> {
  if (isS3Url(path) && given?.kind === "rows") {
    refuse(`${given.by} is for rows, which are read from S3 only as a table, and there is none at ${quote(path)}`);
  }
  const choice: KindChoice | undefined = isS3Url(path) ? { kind: "documents", by: "an s3:// source" } : given;
  const kind = choice?.kind ?? (await chooseKind(path, flags, serac));
  const why = choice ? `, because of ${choice.by}` : `; --as ${kind === "rows" ? "documents" : "rows"} overrules that`;
  const isPlain = flags.as !== undefined || (kind === "rows" && DATA_NAME.test(path));
  if (!isPlain) reporter.notice(`Reading ${quote(path)} as ${kind}${why}.`);
  if (kind === "rows") await ingestRows(path, flags, serac, reporter);
  else process.exitCode = await ingestDocuments(path, flags, serac, reporter);
}

async function chooseKind(path: string, flags: IngestFlags, serac: Connection): Promise<InputKind> {
  const guess = await guessKind(path, originOptionsOf(flags), async () => {
    const status = await serac.status(flags.index).catch(unless("not_found"));
    const declared = new Set(status?.schema?.columns.map(({ name }) => name));
    return CHUNK_SCHEMA.columns.every(({ name }) => declared.has(name));
  });
  if (typeof guess === "string") return guess;
  return refuse(
    `${quote(path)} holds ${countOf(guess.rows, "file")} of rows and ${countOf(guess.documents, "document")}; ` +
      "give --as rows to load each row, or --as documents to index each file",
  );
}

async function ingestRows(
  path: string,
  flags: IngestFlags,
  serac: Connection,
  reporter: Reporter,
  table?: PinnedTable,
): Promise<void> {
  const { index, column: columns, ...options } = flags;
  const request = { ...options, ...index, path, table, columns };
  const { upserted, skipped, status, warnings, truncated } = await ingestFiles(serac, request, observerFor(reporter));
  warnings.forEach((warning) => reporter.warn(warning));
  if (truncated > 0) {
    reporter.warn(
      `${countOf(truncated, "row")} outran the model's window; such a text is stored whole, but found by its beginning only`,
    );
  }
  reporter.clear();
  const counts = { loaded: upserted, skipped, truncated, rows: status.rows };
  if (flags.json) return printJson({ ...index, kind: "rows", ...counts, warnings: reporter.warnings });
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

function describeInput({ source, plan, doubts, skipped, unfit, repeats }: CheckedInput, reporter: Reporter): void {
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
  for (const [problem, { count, first }] of unfit) {
    const wanted = problem === "a vector of another length" ? ` than ${plan.dimension}` : "";
    reporter.warn(`skipping ${countOf(count, "row")} with ${problem}${wanted}, first at ${first}`);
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
