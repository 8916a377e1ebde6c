#!/usr/bin/env node
import { errnoOf } from "../storage/system-error.js";
import { EXIT, reportFailure } from "./failure.js";
import { buildProgram } from "./program.js";

/** By the words themselves, since a mistake may end the parsing before the flag. */
function asksForJson(words: readonly string[]): boolean {
  return words.find((word) => word === "--json" || word === "--") === "--json";
}

/** Tells whether anything has been written since. Not every kind of stdout counts its bytes. */
function watchWrites(stream: NodeJS.WriteStream): () => boolean {
  let isUsed = false;
  stream.write = new Proxy(stream.write, {
    apply(write, self, args: unknown[]): unknown {
      isUsed = true;
      return Reflect.apply(write, self, args);
    },
  });
  return () => isUsed;
}

for (const stream of [process.stdout, process.stderr]) {
  // A reader that has seen enough, such as `head`, is no failure, and must not end a server or a load.
  stream.on("error", (error) => {
    if (errnoOf(error) !== "EPIPE") process.exitCode = stream === process.stdout ? reportFailure(error) : EXIT.failed;
  });
}
// An empty variable counts as unset.
for (const [name, value] of Object.entries(process.env)) {
  if (name.startsWith("SERAC_") && value === "") delete process.env[name];
}
// The SDK's notice about its future releases is nothing that a user of this one can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

const hasPrinted = watchWrites(process.stdout);
try {
  await buildProgram().parseAsync();
} catch (error) {
  // A command that partly failed has printed its one JSON value.
  process.exitCode = reportFailure(error, { json: asksForJson(process.argv) && !hasPrinted() });
}
