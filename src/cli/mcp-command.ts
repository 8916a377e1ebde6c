import type { Command } from "commander";
import type { IndexName } from "../vectors/root.js";
import { examples } from "./examples.js";
import { addIndexFlags, type IndexFlags } from "./flags.js";

export interface McpFlags extends Omit<IndexFlags, "index"> {
  readonly index?: readonly IndexName[];
}

export function addMcpCommand(program: Command): void {
  const command = addIndexFlags(program.command("mcp"))
    .description("give an agent read-only search tools, as an MCP server on stdin and stdout")
    .addHelpText(
      "after",
      examples(
        "serac mcp --endpoint http://127.0.0.1:7420",
        "serac mcp --store /srv/serac-data --index team/handbook --index demo/incidents",
      ),
    )
    .action(async (flags: McpFlags) => (await import("./mcp.js")).mcp(flags, program.version()!));
  allowManyIndexes(command);
}

/** The flag of the other commands, but for any number of indexes. */
function allowManyIndexes(command: Command): void {
  const option = command.options.find(({ long }) => long === "--index")!;
  const parseOne = option.parseArg!<IndexName | undefined>;
  option.description = "offer only this index; repeatable. By default all are offered";
  option
    .makeOptionMandatory(false)
    .argParser((text, earlier: readonly unknown[] = []) => [...earlier, parseOne(text, undefined)]);
}
