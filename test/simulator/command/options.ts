import { availableParallelism } from "node:os";
import { Argument, Command, InvalidArgumentError } from "commander";
import { SIMULATION_NAMES, type SimulationName } from "../names.js";

const LAST_SEED = 2 ** 32 - 1;
const MAX_JOBS = 1024;

export interface Options {
  readonly count: number;
  readonly first: number;
  /** By default the seeds take the simulations in turn. */
  readonly only?: SimulationName;
  readonly jobs: number;
  readonly trace: boolean;
}

function wholeNumber(least: number, most: number) {
  return (text: string) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** Throws a CommanderError once it has written the help, or what is wrong. */
export function parseOptions(
  args: readonly string[],
  writeErr = (text: string) => void process.stderr.write(text),
): Options {
  const command = new Command("npm run simulate --")
    .description("Runs seeds of the simulator, and exits with 1 if any fails.")
    .argument("[count]", "how many seeds", wholeNumber(1, LAST_SEED), 1000)
    .argument("[first]", "the first seed", wholeNumber(0, LAST_SEED), 1)
    .addArgument(new Argument("[simulation]", "by default each in turn").choices(SIMULATION_NAMES))
    .option("--jobs <n>", "how many processes", wholeNumber(1, MAX_JOBS), availableParallelism())
    .option("--trace", "print every request, fault and outcome of one seed", false)
    .configureOutput({ writeErr })
    .exitOverride()
    .parse(args, { from: "user" });
  const [count, first, only] = command.processedArgs as [number, number, SimulationName?];
  const { jobs, trace } = command.opts<{ jobs: number; trace: boolean }>();
  if (first + count - 1 > LAST_SEED) command.error(`error: the last seed is ${LAST_SEED}; start lower, or run fewer`);
  if (trace && count > 1)
    command.error("error: --trace is for one seed, as in: npm run simulate -- 1 7 tables --trace");
  return { count, first, only, jobs, trace };
}
