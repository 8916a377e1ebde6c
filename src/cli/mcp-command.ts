import type { Command } from "commander";
import type { IndexName } from "../vectors/root.js";
import { examples } from "./examples.js";
import { addEndpointFlags, addIndexName, type IndexFlags } from "./flags.js";

export interface McpFlags extends Omit<IndexFlags, "index"> {
  readonly index?: readonly IndexName[];
}

export function addMcpCommand(program: Command): void {
  addEndpointFlags(program.command("mcp"))
    .description("give an agent read-only search tools, as an MCP server on stdin and stdout")
    .option("--index <bucket/index>", "offer only this index; repeatable. By default all are offered", addIndexName)
    .addHelpText(
      "after",
      examples(
        "serac mcp --endpoint http://127.0.0.1:7420",
        "serac mcp --store /srv/serac-data --index team/handbook --index demo/incidents",
      ),
    )
    .action(async (flags: McpFlags) => (await import("./mcp.js")).mcp(flags, program.version()!));
}
