import { type Command, InvalidArgumentError } from "commander";
import { DEFAULT_PRICE, MAX_PRICE } from "../engine/stats/operations.js";
import { addIndexFlags, type IndexFlags } from "./flags.js";

export interface StatsFlags extends Omit<IndexFlags, "index">, Partial<Pick<IndexFlags, "index">> {
  readonly price: number;
  readonly json?: boolean;
}

export function addStatsFlags(command: Command): Command {
  const index = addIndexFlags(command).options.find((option) => option.name() === "index")!;
  index.makeOptionMandatory(false).description = "one index; by default, every index and object bucket";
  return command
    .option("--price <dollars>", "of one GiB for a month; S3 Standard's in us-east-1", parsePrice, DEFAULT_PRICE)
    .option("--json", "print the reply of the API");
}

function parsePrice(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) <= MAX_PRICE) return Number(text);
  throw new InvalidArgumentError(`Give dollars for a GiB-month, such as ${DEFAULT_PRICE}.`);
}
