import { runPython } from "./python.js";

/**
 * By column name. A long past 2^53 is a bigint. A date is days since 1970, a timestamp a bigint of microseconds, and a
 * decimal its unscaled bigint.
 */
export type Row = Record<string, unknown>;

export interface ReadOptions {
  /** For a table at an s3:// location, such as "http://127.0.0.1:9000". Path style, with the keys test / testtest. */
  readonly s3Endpoint?: string;
  /** A predicate in the reader's own syntax. */
  readonly where?: string;
  /** Reads the tagged snapshot instead of the current one. */
  readonly tag?: string;
}

export type Reader = "pyiceberg" | "duckdb";

export interface Scan extends Omit<ReadOptions, "s3Endpoint"> {
  readonly location: string;
}

/** The rows of the current snapshot, in no set order. `metadataLocation` is `${store.url}/${metadataKey}`. */
export function readWithPyIceberg(metadataLocation: string, options: ReadOptions = {}): Promise<Row[]> {
  return readTable("pyiceberg", metadataLocation, options);
}

/** As `readWithPyIceberg`. */
export function readWithDuckDb(metadataLocation: string, options: ReadOptions = {}): Promise<Row[]> {
  return readTable("duckdb", metadataLocation, options);
}

async function readTable(reader: Reader, location: string, { s3Endpoint, ...options }: ReadOptions): Promise<Row[]> {
  const [rows] = await scanAll(reader, [{ location, ...options }], s3Endpoint);
  if (rows instanceof Error) throw rows;
  return rows!;
}

type Answer = { columns: string[]; rows: unknown[][] } | { error: string };

/** The rows of each scan, or its failure. One process does them all, since starting one costs more than a scan. */
export async function scanAll(reader: Reader, scans: readonly Scan[], s3Endpoint?: string): Promise<(Row[] | Error)[]> {
  const answers = await runPython<Answer[]>("read_table.py", { reader, scans, s3Endpoint });
  return answers.map((answer) =>
    "error" in answer
      ? new Error(`${reader} failed: ${answer.error}`)
      : answer.rows.map((row) => Object.fromEntries(answer.columns.map((name, i) => [name, restore(row[i])]))),
  );
}

/** What JSON lacks, the script sends as `{float: "NaN"}` or `{bigint: "1"}`. */
function restore(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(restore);
  if (typeof value !== "object" || value === null) return value;
  if ("bigint" in value) return BigInt(String(value.bigint));
  return "float" in value ? Number(value.float) : value;
}
