import { type Command, Option } from "commander";
import type { IndexName } from "../vectors/root.js";
import { examples } from "./examples.js";
import { addStoreFlags, parseIndexName, type StoreFlags } from "./flags.js";

export interface VerifyFlags extends StoreFlags {
  readonly index?: IndexName;
  readonly bucket?: string;
  readonly quick?: boolean;
  readonly repair?: boolean;
  readonly acceptLoss?: readonly string[];
  readonly json?: boolean;
}

export function addVerifyCommand(program: Command): void {
  addStoreFlags(program.command("verify"))
    .description("check a store for damaged and missing objects, also while it is in use")
    .option("--index <bucket/index>", "only this index", parseIndexName)
    .addOption(
      new Option("--bucket <name>", "only the buckets of vectors, objects and tables with this name").conflicts(
        "index",
      ),
    )
    .option("--quick", "of large objects, check only that they exist and have their size")
    .option("--repair", "build again all that is derived from the data")
    .option(
      "--accept-loss <key>",
      "give up the acknowledged writes in this damaged log entry, for good; stop the servers first; repeatable",
      (key, earlier: string[] = []) => [...earlier, key],
    )
    .option("--json", "print the report as JSON")
    .addHelpText(
      "after",
      examples(
        "serac verify",
        "serac verify --store s3://lake/serac --quick --json",
        "serac verify --index demo/incidents --repair",
      ),
    )
    .action(async (flags: VerifyFlags) => (await import("./verify.js")).verify(flags));
}
