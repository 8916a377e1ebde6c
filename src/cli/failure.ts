// How a command that fails says so: in words on stderr, as JSON on stdout, and by its exit code.
import { CommanderError } from "commander";
import { type ErrorCode, messageOf, SeracError } from "../base/errors.js";
import { printJson } from "./print-json.js";
import { printable } from "./terminal-text.js";

export const EXIT = { failed: 1, badUsage: 2, interrupted: 130 } as const;

interface Failure {
  /** Those of the API, and "system" for a refusal of the operating system. */
  readonly code: ErrorCode | "system" | "internal";
  readonly message: string;
}

/** Returns the exit code. */
export function reportFailure(error: unknown, { json = false } = {}): number {
  const isUsage = error instanceof CommanderError;
  // Help and the version end in this way too.
  if (isUsage && error.exitCode === 0) return 0;
  const failure = failureOf(error);
  if (json) printJson({ error: failure });
  // Commander has printed its own message.
  if (isUsage) return EXIT.badUsage;
  const isBug = failure.code === "internal" && error instanceof Error;
  const lines = isBug ? String(error.stack).split("\n") : [failure.message];
  process.stderr.write(`error: ${lines.map(printable).join("\n")}\n`);
  return EXIT.failed;
}

function failureOf(error: unknown): Failure {
  const message = messageOf(error);
  if (error instanceof CommanderError) return { code: "invalid", message: message.replace(/^error: /, "") };
  if (error instanceof SeracError) return { code: error.code, message };
  return { code: error instanceof Error && "syscall" in error ? "system" : "internal", message };
}
