import type { Clock } from "../base/clock.js";
import { invariant, SeracError } from "../base/errors.js";
import { Subprocess } from "../base/subprocess.js";
import type { Reply, Request, Results } from "./protocol.js";

/** Far beyond any request's honest time, even on WASM on a busy machine. */
const REPLY_TIMEOUT_MS = 300_000;

/** The process ended before it replied. Requests change nothing, so they can be repeated on another. */
export class ProcessDeath extends Error {
  readonly signal: NodeJS.Signals | null;

  constructor(message: string, signal: NodeJS.Signals | null) {
    super(message);
    this.signal = signal;
  }
}

/** The parent's end of one inference process. It keeps the parent alive only while a reply is awaited. */
export class ModelProcess {
  private readonly child: Subprocess<Request, Reply>;
  private settle: ((outcome: Reply | ProcessDeath) => void) | undefined;
  private death: ProcessDeath | undefined;

  constructor(private readonly clock: Clock) {
    this.child = new Subprocess({
      entry: "#inference-process",
      env: { ...process.env, ORT_DISABLE_TELEMETRY: "1" },
      onMessage: (reply) => this.settle?.(reply),
      onEnd: ({ how, lastWords, signal }) => {
        this.death = new ProcessDeath(lastWords ? `${how} (${lastWords})` : how, signal);
        this.settle?.(this.death);
      },
    });
  }

  get alive(): boolean {
    return this.death === undefined;
  }

  async ask<Asked extends Request>(request: Asked): Promise<Results[Asked["kind"]]> {
    if (this.death) throw this.death;
    invariant(!this.settle, "an inference process has one request in flight at a time");
    this.child.holdParent(true);
    const stopWatching = this.clock.schedule(REPLY_TIMEOUT_MS, () =>
      this.child.kill(`no reply in ${REPLY_TIMEOUT_MS / 1000} seconds`),
    );
    const outcome = await new Promise<Reply | ProcessDeath>((resolve) => {
      this.settle = resolve;
      void this.child.send(request);
    });
    this.settle = undefined;
    stopWatching();
    this.child.holdParent(false);
    if (outcome instanceof ProcessDeath) throw outcome;
    if (!outcome.ok) throw new SeracError(outcome.code, outcome.message);
    // The process answers each kind of request with that kind's result.
    return outcome.result as Results[Asked["kind"]];
  }

  /** The process holds no state, so nothing is lost by killing it. */
  stop(): Promise<void> {
    return this.child.stop();
  }
}
