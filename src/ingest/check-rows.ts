// Reads a whole input before any of it is stored.
import { createHash } from "node:crypto";
import { quote } from "../base/errors.js";
import { chooseColumns, USUAL_NAMES } from "./columns.js";
import { Doubts } from "./doubts.js";
import type { InputRecord, ReadOptions } from "./formats/input-record.js";
import { recordsOf } from "./formats/read-records.js";
import type { ExistingIndex, IngestOptions } from "./options.js";
import { makePlan, type Plan } from "./plan.js";
import { describePlace, refuse, type Source } from "./source.js";
import { Survey } from "./survey.js";
import { checkRow, isBare, toRow, type VectorProblem, vectorProblemOf } from "./to-row.js";

export interface Skipped {
  readonly count: number;
  /** Its place. */
  readonly first: string;
}

export interface CheckedInput {
  readonly source: Source;
  readonly reading: ReadOptions;
  readonly plan: Plan;
  /** The rows that have a text or a vector. */
  readonly rows: number;
  /** What was guessed, and what a filter may treat otherwise than expected. */
  readonly doubts: readonly string[];
  /** Rows with neither a text nor a vector. */
  readonly skipped?: Skipped;
  /** A table's rows that are left out for their vectors. */
  readonly unfit: ReadonlyMap<VectorProblem, Skipped>;
  /** Rows whose key came earlier too. Past a million keys, the count may be too low. */
  readonly repeats?: {
    readonly count: number;
    readonly first: string;
    readonly key: string;
    readonly isExact: boolean;
  };
}

export interface CheckOptions extends IngestOptions {
  readonly existing?: ExistingIndex;
  /** The total is known once the input has been read through. */
  readonly onReading?: (rows: number, totalRows?: number) => void;
}

/** Bounds memory. Only the report depends on it: a later row replaces an earlier one in any case. */
const MAX_REMEMBERED_KEYS = 2 ** 20;
const MAX_GUESSES = 5;

/** Two passes, because what a row must hold depends on the columns of all the rows. */
export async function checkRows(source: Source, options: CheckOptions): Promise<CheckedInput> {
  const { text, key, vector, existing, encoding, separator, headerLine, quotes, shortRows } = options;
  const knownNames = [...USUAL_NAMES, text, key, vector, existing?.textField].filter(
    (name) => typeof name === "string",
  );
  const reading = { encoding, separator, headerLine, quotes, shortRows, knownNames };
  const { plan, totalRows } = await planFor(source, reading, options);

  const guesses = new Set<string>();
  const onGuess = (message: string): void => void (guesses.size < MAX_GUESSES && guesses.add(message));
  const doubts = new Doubts(plan);
  const seen = new Set<number>();
  let rows = 0;
  let read = 0;
  let skipped: Skipped | undefined;
  const unfit = new Map<VectorProblem, Skipped>();
  let repeats: Omit<NonNullable<CheckedInput["repeats"]>, "isExact"> | undefined;
  for await (const records of recordsOf(source, { ...reading, onGuess })) {
    for (const record of records) {
      const row = toRow(record, plan);
      if (!row) {
        const problem = vectorProblemOf(record, plan);
        if (problem) unfit.set(problem, oneMore(unfit.get(problem), record));
        else skipped = oneMore(skipped, record);
        continue;
      }
      checkRow(row, record, plan);
      doubts.add(row, record);
      rows++;
      const mark = fingerprint(row.key);
      if (seen.has(mark)) {
        repeats = { first: describePlace(record), key: row.key, ...repeats, count: (repeats?.count ?? 0) + 1 };
      } else if (seen.size < MAX_REMEMBERED_KEYS) seen.add(mark);
    }
    options.onReading?.((read += records.length), totalRows);
  }
  const [worst] = [...unfit].sort(([, a], [, b]) => b.count - a.count);
  if (rows === 0 && worst) {
    refuse(`no row has a usable vector of ${plan.dimension} dimensions; ${worst[1].first} has ${worst[0]}`);
  }
  if (rows === 0)
    refuse(`column ${quote(plan.columns.text?.name ?? "")} is empty in every row; choose one with --text`);
  return {
    source,
    reading,
    plan,
    rows,
    doubts: [...(source.warnings ?? []), ...guesses, ...plan.warnings, ...doubts.messages()],
    skipped,
    unfit,
    repeats: repeats && { ...repeats, isExact: seen.size < MAX_REMEMBERED_KEYS },
  };
}

function oneMore(skipped: Skipped | undefined, record: InputRecord): Skipped {
  return { count: (skipped?.count ?? 0) + 1, first: skipped?.first ?? describePlace(record) };
}

async function planFor(
  source: Source,
  reading: ReadOptions,
  options: CheckOptions,
): Promise<{ plan: Plan; totalRows: number }> {
  const declared = options.columns?.map(({ name }) => name) ?? [];
  const surveyOf = async (counts: (record: InputRecord) => boolean): Promise<Survey> => {
    const survey = new Survey([...reading.knownNames, ...declared], declared);
    for await (const records of recordsOf(source, reading)) {
      for (const record of records) if (counts(record)) survey.add(record);
      options.onReading?.(survey.rows);
    }
    return survey;
  };
  const survey = await surveyOf(() => true);
  if (survey.rows === 0) refuse(`${source.path} holds no rows`);
  const columns = chooseColumns(survey, options, options.existing, source);
  // A row of totals or units is skipped, so it must not turn a column of numbers into text.
  const hasStrays = [...survey.profiles.values()].some(({ cells }) => cells.hasFewStrays());
  const loaded = hasStrays ? await surveyOf((record) => !isBare(record, columns)) : survey;
  return {
    plan: makePlan(loaded.rows > 0 ? loaded : survey, columns, options, options.existing),
    totalRows: survey.rows,
  };
}

/** 53 bits of a hash, which take far less room than a long key. */
function fingerprint(key: string): number {
  return Number(createHash("sha1").update(key).digest().readBigUInt64BE() >> 11n);
}
