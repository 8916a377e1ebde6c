#!/usr/bin/env node
import { CommanderError } from "commander";
import { SeracError } from "../base/errors.js";
import { errnoOf } from "../storage/system-error.js";
import { buildProgram } from "./program.js";
import { printable } from "./terminal-text.js";

const FAILED = 1;
const BAD_USAGE = 2;

function report(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  const isExpected = error instanceof SeracError || (error instanceof Error && "syscall" in error);
  const lines = isExpected ? [error.message] : String(error instanceof Error ? error.stack : error).split("\n");
  process.stderr.write(`error: ${lines.map(printable).join("\n")}\n`);
  return FAILED;
}

for (const stream of [process.stdout, process.stderr]) {
  // A reader that has seen enough, such as `head`, is no failure, and must not end a server or a load.
  stream.on("error", (error) => {
    if (errnoOf(error) !== "EPIPE") process.exitCode = stream === process.stdout ? report(error) : FAILED;
  });
}
// An empty variable counts as unset.
for (const [name, value] of Object.entries(process.env)) {
  if (name.startsWith("SERAC_") && value === "") delete process.env[name];
}
// The SDK's notice about its future releases is nothing that a user of this one can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

try {
  await buildProgram().parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
