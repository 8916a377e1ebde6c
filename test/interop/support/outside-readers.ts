import { runPython } from "./python.js";

/** By column name. A long past 2^53 is a bigint. */
export type Row = Record<string, unknown>;

export interface ReadOptions {
  /** For a table at an s3:// location, such as "http://127.0.0.1:9000". Path style, with the keys test / testtest. */
  readonly s3Endpoint?: string;
  /** A predicate in the reader's own syntax. */
  readonly where?: string;
}

/** The rows of the current snapshot, in no set order. `metadataLocation` is `${store.url}/${metadataKey}`. */
export function readWithPyIceberg(metadataLocation: string, options: ReadOptions = {}): Promise<Row[]> {
  return readTable("pyiceberg", metadataLocation, options);
}

/** As `readWithPyIceberg`. */
export function readWithDuckDb(metadataLocation: string, options: ReadOptions = {}): Promise<Row[]> {
  return readTable("duckdb", metadataLocation, options);
}

async function readTable(reader: string, location: string, options: ReadOptions): Promise<Row[]> {
  const request = { reader, location, ...options };
  const { columns, rows } = await runPython<{ columns: string[]; rows: unknown[][] }>("read_table.py", request);
  return rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, restoreFloats(row[i])])));
}

/** JSON has no NaN or infinity, so the script sends those as `{float: "NaN"}`. */
function restoreFloats(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(restoreFloats);
  return typeof value === "object" && value !== null && "float" in value ? Number(value.float) : value;
}
