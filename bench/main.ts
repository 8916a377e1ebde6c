// `npm run bench`. The reports go to stdout, as Markdown, and progress to stderr.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { filtersSuite } from "./filters/filters-suite.js";
import { objectsSuite } from "./objects/objects-suite.js";
import { OUTPUT_FOLDER } from "./paths.js";
import { pruningSuite } from "./pruning/pruning-suite.js";
import { relevanceSuite } from "./relevance/relevance-suite.js";
import { describeMachine, machineLine } from "./report/machine.js";
import { searchSuite } from "./search-suite.js";
import { type Flags, type Outcome, type SuiteContext, TOP_K } from "./suite.js";
import { tablesSuite } from "./tables/tables-suite.js";

const SUITES: Record<string, (context: SuiteContext) => Promise<Outcome>> = {
  search: searchSuite,
  filters: filtersSuite,
  pruning: pruningSuite,
  relevance: relevanceSuite,
  objects: objectsSuite,
  tables: tablesSuite,
};

function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

function progress(message: string): void {
  console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${message}`);
}

async function run(suite: string, flags: Flags): Promise<void> {
  const [startedAt, machine] = [new Date().toISOString(), describeMachine()];
  // Not the system's temporary folder, which may be in RAM, where a durable write costs nothing.
  mkdirSync(OUTPUT_FOLDER, { recursive: true });
  const scratch = mkdtempSync(join(OUTPUT_FOLDER, "run-"));
  const cleanUp = (): void => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  process.once("exit", cleanUp);
  try {
    const { report, markdown } = await SUITES[suite]!({ ...flags, scratch, onProgress: progress });
    const path = join(OUTPUT_FOLDER, `${suite}-${startedAt.replaceAll(":", "-")}.json`);
    writeFileSync(path, `${JSON.stringify({ startedAt, machine, ...report }, null, 2)}\n`);
    console.log(`${markdown}\n\n${machineLine(machine)}\n`);
    progress(`Wrote ${path}`);
  } finally {
    cleanUp();
  }
}

const command = new Command("npm run bench --")
  .description("Measures Serac, and says which of its targets it meets.")
  .addArgument(new Argument("[suites...]", "by default, all").choices(Object.keys(SUITES)))
  .option("--datasets <folder>", "where to look for the data sets first (default: $SERAC_DATASETS)")
  .option("--rows <count>", "search, filters: index only the first rows", wholeNumberFrom(TOP_K))
  .option("--queries <count>", "search, filters, relevance: use only so many queries", wholeNumberFrom(1))
  .option("--commits <count>", "tables: so many tiny commits, and ten times as many files to plan", wholeNumberFrom(2))
  .option(
    "--passes <count>",
    "search, filters, objects, tables: how often each setting is timed",
    wholeNumberFrom(1),
    5,
  )
  .parse();

// Without a handler, the signal would end the process before its scratch folder is removed.
process.once("SIGINT", () => process.exit(130));
for (const suite of command.args.length > 0 ? command.args : Object.keys(SUITES)) {
  await run(suite, command.opts<Flags>()).catch((error: unknown) => {
    console.error(`The ${suite} suite failed: ${error instanceof Error ? error.message : String(error)}`);
    process.exitCode = 1;
  });
}
