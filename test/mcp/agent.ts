import { join } from "node:path";
import { Client, type ClientOptions } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "vitest";
import { ROOT } from "../cli/run-serac.js";
import { TEST_ENV } from "../support/env.js";

export type Agent = Awaited<ReturnType<typeof startAgent>>;

/** The official client on the built command. It checks each result against the tool's output schema. */
export async function startAgent(flags: string[], options?: ClientOptions, env: Record<string, string> = {}) {
  const client = new Client({ name: "test", version: "1" }, options);
  const args = [join(ROOT, "dist/cli/main.js"), "mcp", ...flags];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: { ...TEST_ENV, ...env } }));
  const { tools } = await client.listTools();

  async function textOf(name: string, input: Record<string, unknown>, isError: boolean) {
    const result = await client.callTool({ name, arguments: input });
    const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
    expect(result.isError ?? false, text).toBe(isError);
    if (!isError) expect(JSON.parse(text)).toEqual(result.structuredContent);
    return text;
  }
  return {
    client,
    tools,
    call: async (name: string, input = {}) => JSON.parse(await textOf(name, input, false)),
    errorOf: (name: string, input = {}) => textOf(name, input, true),
  };
}
