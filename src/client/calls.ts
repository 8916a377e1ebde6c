import { refuse, SeracError } from "../base/errors.js";
import type { CallOptions } from "../engine/rag-operations.js";
import type { Backend, Call, Content } from "./backend.js";
import { downloadOf } from "./byte-streams.js";
import type { Download } from "./serac.js";
import { abortWith, onAbort, unlessAborted } from "./signals.js";

export type Prepared = Omit<Call, "signal">;

/** The calls under way on one backend. Each has a signal of its own, which the caller's aborts, and so does `close`. */
export class Calls {
  private readonly open = new Map<AbortController, Promise<unknown>>();
  private closing: Promise<void> | undefined;

  constructor(private readonly backend: Backend) {}

  async value<Reply>(call: Prepared, options?: CallOptions): Promise<Reply> {
    const { reply, end } = await this.begin<Reply>(call, options);
    end();
    return reply;
  }

  async download(call: Prepared, defaultType: string, options?: CallOptions): Promise<Download> {
    const { reply, controller } = await this.begin<Content>(call, options);
    let isTaken = false;
    const take = (): AsyncIterable<Uint8Array> => {
      if (isTaken) refuse("a download can be read only once");
      isTaken = true;
      const chunks = untilAborted(reply.body, controller);
      // A stream may be cancelled before its first read, or within one. A generator would not run its `finally` then.
      const iterator = { next: () => chunks.next(), return: () => (controller.abort(), chunks.return(undefined)) };
      return { [Symbol.asyncIterator]: () => iterator };
    };
    return { ...reply, ...downloadOf(take, reply.contentType ?? defaultType) };
  }

  async *events(prepared: () => Prepared, options?: CallOptions): AsyncGenerator<unknown> {
    const { reply, controller } = await this.begin<AsyncIterable<unknown>>(prepared(), options);
    yield* untilAborted(reply, controller);
  }

  close(): Promise<void> {
    if (this.closing) return this.closing;
    const idle = Promise.allSettled(this.open.values()).then(() => {
      for (const controller of this.open.keys()) controller.abort(closedError());
    });
    return (this.closing = this.backend.close?.(idle) ?? idle);
  }

  /** The call stays open until `end`, or an abort. */
  private async begin<Reply>(
    call: Prepared,
    options: CallOptions | undefined,
  ): Promise<{ reply: Reply; controller: AbortController; end: () => void }> {
    if (this.closing) throw closedError();
    const controller = new AbortController();
    const { signal } = controller;
    const untie = abortWith(options?.signal, controller);
    const end = (): void => (untie(), void this.open.delete(controller));
    const answered = unlessAborted(signal, () => this.backend.perform({ ...call, signal }));
    this.open.set(controller, answered);
    onAbort(signal, end);
    answered.catch(end);
    // A backend gives the kind of reply that the endpoint does.
    return { reply: (await answered) as Reply, controller, end };
  }
}

function closedError(): SeracError {
  return new SeracError("invalid", "this Serac has been closed");
}

/** However the loop ends, the call does. */
async function* untilAborted<Item>(items: AsyncIterable<Item>, controller: AbortController): AsyncGenerator<Item> {
  const { signal } = controller;
  const iterator = items[Symbol.asyncIterator]();
  // Whatever the source holds is let go at once, even if the caller never asks for another item.
  onAbort(signal, () => void iterator.return?.().catch(() => {}));
  try {
    for (let next; !(next = await unlessAborted(signal, () => iterator.next())).done;) yield next.value;
  } finally {
    controller.abort();
  }
}
