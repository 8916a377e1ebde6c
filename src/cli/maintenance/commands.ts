import type { Command } from "commander";
import type { TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { examples } from "../examples.js";
import { addEndpointFlags, wholeNumber } from "../flags.js";
import { addTableFlags, type TableFlags } from "../tables/table-flags.js";
import { type ConfigFlags, JOB_CHOICES, type MaintainFlags, parseHours, parseJobs, parseTargetSize } from "./flags.js";

const JSON_FLAG = ["--json", "print the reply as JSON"] as const;
const count = wholeNumber(1, 2 ** 31 - 1);

export function addMaintenanceCommands(parent: Command): void {
  addTableFlags(parent.command("health"))
    .description("show a table's small files, deletes and backlog, and how its maintenance went")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("serac table health lake/sales.orders"))
    .action(async (table: TableRequest, flags: TableFlags) => (await import("./actions.js")).health(table, flags));

  addTableFlags(parent.command("maintain"))
    .description("compact a table, rewrite its manifests, expire its snapshots and delete its orphans now")
    .option(...JSON_FLAG)
    .option("--job <names>", `only these, even if they are off: ${JOB_CHOICES}`, parseJobs)
    .option("--dry-run", "say what would be done, and change nothing")
    .option("--orphan-age <time>", "in place of the table's setting; at least 24h", parseHours)
    .addHelpText(
      "after",
      examples(
        "serac table maintain lake/sales.orders",
        "serac table maintain lake/sales.orders --job orphans --dry-run",
      ),
    )
    .action(async (table: TableRequest, flags: MaintainFlags) => (await import("./actions.js")).maintain(table, flags));

  addEndpointFlags(parent.command("maintenance"))
    .description("show or change the settings of maintenance")
    .argument("<table>", "<bucket>/<namespace>.<name>, or a bucket for its tables' defaults")
    .option(...JSON_FLAG)
    .option("--enable <jobs>", `${JOB_CHOICES} or all`, parseJobs)
    .option("--disable <jobs>", "the same", parseJobs)
    .option("--target-file-size <size>", "of compacted files, such as 256MiB", parseTargetSize)
    .option("--max-backlog <files>", "slow the writers when compaction is further behind", count)
    .option("--snapshot-age <time>", "expire older snapshots, such as 36h or 7d", parseHours)
    .option("--min-snapshots <count>", "keep so many of each branch, however old", count)
    .option("--max-snapshots <count>", "keep no more of each branch, however young", count)
    .option("--orphan-age <time>", "delete older files to which nothing leads; at least 24h", parseHours)
    .option("--reset", "first go back to the defaults")
    .addHelpText(
      "after",
      examples(
        "serac table maintenance lake/sales.orders --target-file-size 256MiB --snapshot-age 7d",
        "serac table maintenance lake --disable orphans",
      ),
    )
    .action(async (name: string, flags: ConfigFlags) => (await import("./actions.js")).configure(name, flags));
}
