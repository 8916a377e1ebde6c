import { MIB } from "../../base/bytes.js";
import type { JsonObject } from "../../base/json.js";
import type { ColumnType } from "../../vectors/fields/column-types.js";
import type { RowInput } from "../../vectors/row.js";
import type { FileOptions } from "../options.js";
import type { Place } from "../source.js";

/** One row of the input, as its file has it. */
export interface InputRecord extends Place {
  readonly fields: JsonObject;
  /** Present if the fields are the cells of a CSV file: strings, none empty, whose types are yet to be found. */
  readonly separator?: string;
  /** The names in a CSV file's header, those of empty columns included. */
  readonly header?: readonly string[];
  /** The columns' types, in a format that has them. */
  readonly types?: ReadonlyMap<string, ColumnType>;
  /** Present in Serac's own export, whose fields are the row's metadata and nothing else. */
  readonly exported?: RowInput;
}

export interface ReadOptions extends FileOptions {
  /** The columns that the user has named. A row that holds one of them is likely the header. */
  readonly knownNames: readonly string[];
  /** The rows go to a table: binaries come as hex, maps keep their nulls, and no file is taken for an export. */
  readonly forTable?: boolean;
  /** Hears of each guess that the user should be able to check. */
  readonly onGuess?: (message: string) => void;
}

/** Room for the largest row that an index takes, with every character escaped. */
export const MAX_RECORD_LENGTH = 8 * MIB;
export const MAX_RECORD_SIZE = `${MAX_RECORD_LENGTH / MIB} MiB`;
/** Some Windows tools end a file with Ctrl-Z. */
export const END_OF_FILE = "\x1a";
