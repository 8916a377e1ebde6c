import { quote, SeracError } from "../../base/errors.js";

const NEARBY_LENGTH = 24;

/** A fault at an offset in the text. It never leaves this folder: `locatingFaults` words it. */
class Fault extends Error {
  readonly at: number;

  constructor(at: number, message: string) {
    super(message);
    this.at = at;
  }
}

export function refuse(at: number, problem: string): never {
  throw new Fault(at, `Invalid where: ${problem}`);
}

/** Gives a position to a refusal that was worded elsewhere. */
export function locate(at: number, error: unknown): unknown {
  return error instanceof SeracError && error.code === "invalid" ? new Fault(at, error.message) : error;
}

export function locatingFaults<Result>(text: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const { at, message } = error;
    // People count characters, not UTF-16 units.
    const position = text.slice(0, at).replace(/[\u{10000}-\u{10ffff}]/gu, " ").length + 1;
    const nearby =
      at < text.length
        ? `near ${quote(text.slice(at, at + NEARBY_LENGTH))}`
        : `the end, after ${quote(text.slice(-NEARBY_LENGTH))}`;
    throw new SeracError("invalid", `${message} (at position ${position}, ${nearby})`);
  }
}
