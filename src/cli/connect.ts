import { SeracError } from "../base/errors.js";
import { bearerHeader } from "../client/api-key.js";
import type { Backend } from "../client/backend.js";
import { HttpBackend } from "../client/http-backend.js";
import { seracOn } from "../client/methods.js";
import type { Serac } from "../client/serac.js";
import type { SyncTarget } from "../engine/origin-sync.js";
import type { CommandStore } from "./command-store.js";
import type { IndexFlags } from "./flags.js";
import { Reporter } from "./reporter.js";
import { syncTargetOf } from "./sync-target.js";

/** A `Serac`, and what only `serac ingest` needs beside it. */
export interface Connection extends Serac {
  readonly syncTarget: SyncTarget;
  /** Absent if there is a server. */
  readonly store?: Pick<CommandStore, "readTable">;
}

type ConnectionFlags = Omit<IndexFlags, "index">;

const ADVICE = {
  unreachable: 'start "serac serve", or check --endpoint',
  notSerac: 'check that --endpoint is what "serac serve" printed',
};

/** Runs a command's work on the server or the store that its flags name. With a server, no engine is loaded. */
export async function connected<Result>(
  flags: ConnectionFlags,
  work: (serac: Connection, reporter: Reporter) => Promise<Result>,
  { background = false } = {},
): Promise<Result> {
  const reporter = new Reporter();
  const serac = await openConnection(flags, reporter, background);
  try {
    return await work(serac, reporter);
  } finally {
    reporter.clear();
    await serac.close();
  }
}

export async function openConnection(
  flags: ConnectionFlags,
  reporter: Reporter,
  background = false,
): Promise<Connection> {
  if (flags.endpoint === undefined) {
    const store = new (await import("./command-store.js")).CommandStore(flags, reporter, background);
    return { ...connectionOn(store.backend, reporter), store };
  }
  const { send } = await import("./http-request.js");
  // It has no flag, since every user of a machine can see a command line.
  const apiKey = process.env.SERAC_API_KEY;
  const bearer = apiKey ? bearerHeader(apiKey, "SERAC_API_KEY") : {};
  // A person at a terminal would rather hear of a failure at once, and a sync of documents repeats by itself.
  const server = new HttpBackend({
    url: new URL(flags.endpoint),
    transport: send,
    headers: async () => bearer,
    retries: 0,
    advice: ADVICE,
  });
  const explain = (cause: unknown): never => {
    if (apiKey || !(cause instanceof SeracError) || cause.httpStatus !== 401) throw cause;
    throw new SeracError("forbidden", "the server needs a key; set SERAC_API_KEY", { cause, httpStatus: 401 });
  };
  return connectionOn({ perform: (call) => server.perform(call).catch(explain) }, reporter);
}

/** Any call that takes long shows on a terminal, whether or not its command reports progress. */
function connectionOn(inner: Backend, reporter: Reporter): Connection {
  const backend: Backend = { perform: (call) => reporter.during(inner.perform(call)), close: inner.close?.bind(inner) };
  const serac = seracOn(backend);
  return { ...serac, syncTarget: syncTargetOf(serac, backend) };
}
