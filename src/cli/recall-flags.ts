import type { Command } from "commander";
import type { JsonObject } from "../base/json.js";
import { DEFAULT_TOP_K, type RecallRequest } from "../engine/operations.js";
import { LIMITS } from "../vectors/limits.js";
import { type IndexFlags, wholeNumber } from "./flags.js";
import { addConditionFlags, numberOf } from "./query-flags.js";

export interface RecallFlags
  extends IndexFlags, Pick<RecallRequest, "where" | "filter" | "samples" | "seed" | "topK" | "effort"> {
  readonly param?: JsonObject;
  readonly json?: boolean;
}

export function addRecallFlags(command: Command): Command {
  return addConditionFlags(command)
    .option(
      "--samples <number>",
      "how many rows serve as queries: 100 by default",
      wholeNumber(1, LIMITS.recallQueries),
    )
    .option("--seed <number>", "another one draws other rows", wholeNumber(0, LIMITS.recallSeed))
    .option("--top-k <number>", "how many neighbours a query should find", wholeNumber(1, LIMITS.topK), DEFAULT_TOP_K)
    .option("--effort <number>", "that of the searches: 1 by default", (text) => numberOf(text, "0.5"))
    .option("--json", "print the reply of the API");
}
