import { ANYONE } from "../access/caller.js";
import { narrowCaller } from "../access/narrowing.js";
import { Scope } from "../mcp/scope.js";
import { serveMcp } from "../mcp/stdio.js";
import { connected } from "./connect.js";
import { scopeOf } from "./keys/flags.js";
import type { McpFlags } from "./mcp-command.js";
import { stopSignal } from "./signals.js";

/** It starts whether or not Serac can be reached yet: an agent's host shows a tool's error, and seldom a server's. */
export function mcp({ index, subject, ...flags }: McpFlags, version: string): Promise<void> {
  const user = { ...scopeOf(flags), subject };
  // A mistake in the flags is told at once all the same.
  narrowCaller(ANYONE, { ...user, filters: user.filter && [user.filter] });
  const signal = stopSignal();
  return connected(flags, (serac, reporter) => {
    if (flags.endpoint === undefined && process.env.SERAC_API_KEY) {
      reporter.warn("SERAC_API_KEY limits nothing on a store; give --endpoint, or --labels and --filter");
    }
    return serveMcp(new Scope(serac.as(user), index), {
      version,
      signal,
      onError: ({ message }) => reporter.warn(message),
    });
  });
}
