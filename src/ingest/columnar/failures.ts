// How the readers say what is wrong with their input.
import { messageOf, quote, SeracError } from "../../base/errors.js";

/** A well-formed value that metadata cannot hold. Whoever knows its row and column adds them. */
export class UnfitValue extends Error {}

export function badCell(label: string, row: number, column: string, problem: string): SeracError {
  return new SeracError("invalid", `${label}, row ${row}, column ${quote(column)}: ${problem}`);
}

export function badColumn(label: string, column: string, problem: string): SeracError {
  return new SeracError("invalid", `${label}: column ${quote(column)} ${problem}`);
}

export function unfitType(label: string, column: string, type: string): SeracError {
  return badColumn(label, column, `has the type ${type}, which metadata cannot hold; cast it to a string or drop it`);
}

/** A wrong offset or length arrives as a RangeError. */
export function damaged(label: string, cause: unknown): SeracError {
  if (cause instanceof SeracError) return cause;
  const problem = cause instanceof RangeError ? "an offset or a length points outside its data" : messageOf(cause);
  return new SeracError("invalid", `${label} is damaged or cut short: ${problem}`, { cause });
}

export function guarded<T>(label: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw damaged(label, error);
  }
}

export function checkDistinct(label: string, names: readonly string[], parent?: string): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) throw badColumn(label, parent ? `${parent}.${name}` : name, "appears twice; rename one");
    seen.add(name);
  }
}

/** Unlike `subarray`, it never cuts a range down to fit. */
export function sliceOf(bytes: Buffer, start: number, length: number): Buffer {
  if (!(start >= 0 && length >= 0 && start + length <= bytes.length)) throw new RangeError("out of bounds");
  return bytes.subarray(start, start + length);
}
