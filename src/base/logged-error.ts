import { SeracError } from "./errors.js";

/** From the first quotation mark to the last, since what lies between them need not be escaped. */
const QUOTED = /(?<!\w)["'`].*["'`]/s;

/**
 * An error as a log may hold it. One that is not Serac's own is a bug, and comes with its stack. Node and libraries
 * quote the value that they choked on, which may be a user's text, so that part is left out.
 */
export function loggedErrorOf(error: unknown): string {
  if (error instanceof SeracError) return error.message;
  if (!(error instanceof Error)) return String(error).replace(QUOTED, "…");
  const { name, message, stack = "" } = error;
  const messageAt = stack.indexOf(message);
  const frames = messageAt < 0 ? [] : (stack.slice(messageAt + message.length).match(/\n {4}at .*/g) ?? []);
  // The system's errors quote a path, which is what the operator needs.
  return `${name}: ${"syscall" in error ? message : message.replace(QUOTED, "…")}${frames.join("")}`;
}
