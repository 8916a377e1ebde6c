import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import type { Scope } from "./scope.js";
import { createMcpServer } from "./server.js";

export interface StdioOptions {
  readonly version: string;
  readonly signal: AbortSignal;
  /** Hears of messages that could not be read or sent. */
  readonly onError: (error: Error) => void;
}

/** The SDK takes `onclose` for itself, and tells no one that the connection has ended. */
class WatchedTransport extends StdioServerTransport {
  constructor(private readonly onEnd: () => void) {
    super();
  }

  override async close(): Promise<void> {
    await super.close();
    this.onEnd();
  }
}

/** Serves until stdin ends, stdout breaks or the signal aborts. Calls that are under way then are cancelled. */
export async function serveMcp(scope: Scope, { version, signal, onError }: StdioOptions): Promise<void> {
  if (signal.aborted) return;
  await new Promise<void>((resolve) => {
    const transport = new WatchedTransport(resolve);
    serveStdio(() => createMcpServer(scope, version), { transport, onerror: onError });
    signal.addEventListener("abort", () => void transport.close());
  });
  // A paused pipe would keep the process alive.
  process.stdin.destroy();
}
