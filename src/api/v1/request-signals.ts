import type { ServerResponse } from "node:http";
import { SeracError } from "../../base/errors.js";

/** When an operation is given up: once its client leaves, or also once the server stops. */
export type Ending = "client" | "client or server";

/** The signals of the requests under way. */
export class RequestSignals {
  private readonly untilStop = new Set<AbortController>();
  private stopReason: SeracError | undefined;

  signalFor(response: ServerResponse, ending: Ending): AbortSignal {
    const abort = new AbortController();
    const onClose = (): void => {
      this.untilStop.delete(abort);
      abort.abort(new SeracError("unavailable", "the client has left"));
    };
    if (ending === "client or server") {
      if (this.stopReason) abort.abort(this.stopReason);
      else this.untilStop.add(abort);
    }
    if (response.destroyed) onClose();
    else response.once("close", onClose);
    return abort.signal;
  }

  stop(): void {
    this.stopReason = new SeracError("unavailable", "the server is shutting down");
    for (const abort of this.untilStop) abort.abort(this.stopReason);
  }
}
