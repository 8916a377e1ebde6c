import type { Client } from "./client.js";
import type { IndexFlags } from "./flags.js";
import { Reporter } from "./reporter.js";

/** Runs a command's work on the server or the store that its flags name. With a server, no engine is loaded. */
export async function connected<Result>(
  flags: Omit<IndexFlags, "index">,
  work: (serac: Client, reporter: Reporter) => Promise<Result>,
  { background = false } = {},
): Promise<Result> {
  const reporter = new Reporter();
  const serac =
    flags.endpoint === undefined
      ? new (await import("./store-client.js")).StoreClient(flags, reporter, background)
      : new (await import("./http-client.js")).HttpClient(flags.endpoint);
  try {
    return await work(serac, reporter);
  } finally {
    reporter.clear();
    if ("close" in serac) await serac.close();
  }
}
