import { connected } from "./connect.js";
import type { IndexFlags } from "./flags.js";
import { printJson } from "./print-json.js";
import { countOf, printable } from "./terminal-text.js";

export interface OptimizeFlags extends IndexFlags {
  readonly json?: boolean;
}

export async function optimize(flags: OptimizeFlags): Promise<void> {
  const status = await connected(flags, (serac, reporter) => {
    reporter.progress("Optimizing");
    return serac.optimize(flags.index);
  });
  if (flags.json) return printJson(status);
  const { bucket, index, rows, segments, table } = status;
  process.stdout.write(
    `${bucket}/${index} has ${countOf(rows, "row")} in ${countOf(segments.length, "segment")}.\n` +
      `Its Iceberg table: ${printable(table.metadataLocation)}\n`,
  );
}
