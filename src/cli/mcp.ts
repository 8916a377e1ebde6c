import { Scope } from "../mcp/scope.js";
import { serveMcp } from "../mcp/stdio.js";
import { connected } from "./connect.js";
import type { McpFlags } from "./mcp-command.js";
import { stopSignal } from "./signals.js";

/** It starts whether or not Serac can be reached yet: an agent's host shows a tool's error, and seldom a server's. */
export function mcp({ index, ...flags }: McpFlags, version: string): Promise<void> {
  const signal = stopSignal();
  return connected(flags, (serac, reporter) =>
    serveMcp(new Scope(serac, index), { version, signal, onError: ({ message }) => reporter.warn(message) }),
  );
}
