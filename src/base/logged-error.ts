import { messageOf, SeracError } from "./errors.js";

/** From the first quotation mark to the last, since what lies between them need not be escaped. */
const QUOTED = /(?<!\w)["'`].*["'`]/s;
/** V8 repeats these values with no quotation marks. */
const BARE = /(?<=^Cannot convert ).*(?= to a BigInt$)|(?<=^Invalid regular expression: ).*(?=: )/s;

/** An error as a log may hold it. One that is not Serac's own is a bug, and comes with its stack. */
export function loggedErrorOf(error: unknown): string {
  if (error instanceof SeracError || !(error instanceof Error)) return loggedMessageOf(error);
  const { name, message, stack = "" } = error;
  const messageAt = stack.indexOf(message);
  const frames = messageAt < 0 ? [] : (stack.slice(messageAt + message.length).match(/\n {4}at .*/g) ?? []);
  return `${name}: ${loggedMessageOf(error)}${frames.join("")}`;
}

/**
 * Node and libraries quote the value that they choked on, which may be a user's text. That part is left out, also where
 * an error of Serac's own repeats the message of its cause.
 */
export function loggedMessageOf(error: unknown): string {
  const message = messageOf(error);
  if (error instanceof SeracError) {
    const { cause } = error;
    return cause instanceof Error ? message.replace(cause.message, () => loggedMessageOf(cause)) : message;
  }
  // The system's errors quote a path, which is what the operator needs.
  return error instanceof Error && "syscall" in error ? message : message.replace(BARE, "…").replace(QUOTED, "…");
}
