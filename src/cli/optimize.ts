import { connected } from "./connect.js";
import type { IndexFlags } from "./flags.js";
import { countOf, printable } from "./terminal-text.js";

export async function optimize(flags: IndexFlags): Promise<void> {
  const { rows, segments, table } = await connected(flags, (serac, reporter) => {
    reporter.progress("Optimizing");
    return serac.optimize(flags.index);
  });
  const { bucket, index } = flags.index;
  process.stdout.write(
    `${bucket}/${index} has ${countOf(rows, "row")} in ${countOf(segments.length, "segment")}.\n` +
      `Its Iceberg table: ${printable(table.metadataLocation)}\n`,
  );
}
