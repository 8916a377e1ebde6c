import type { Command } from "commander";
import type { IndexName } from "../vectors/root.js";
import { examples } from "./examples.js";
import { addEndpointFlags, addIndexName, type IndexFlags } from "./flags.js";
import { addScopeFlags, type ScopeFlags } from "./keys/flags.js";

export interface McpFlags extends Omit<IndexFlags, "index">, ScopeFlags {
  readonly subject?: string;
  readonly index?: readonly IndexName[];
}

export function addMcpCommand(program: Command): void {
  addScopeFlags(addEndpointFlags(program.command("mcp")))
    .description("give an agent read-only search tools, as an MCP server on stdin and stdout")
    .option("--index <bucket/index>", "offer only this index; repeatable. By default all are offered", addIndexName)
    .option("--subject <name>", "whom the agent acts for, in the server's audit log")
    .addHelpText(
      "after",
      examples(
        "serac mcp --endpoint http://127.0.0.1:7420",
        "serac mcp --store /srv/serac-data --index team/handbook --index demo/incidents",
        "serac mcp --endpoint http://127.0.0.1:7420 --labels staff,support --subject ada",
      ),
    )
    .action(async (flags: McpFlags) => (await import("./mcp.js")).mcp(flags, program.version()!));
}
