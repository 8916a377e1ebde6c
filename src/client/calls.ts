import { SeracError } from "../base/errors.js";
import { abortWith, unlessAborted } from "./signals.js";

/** A call that has been answered, and may still have a body to read. */
export interface Lease {
  end(): void;
  /** Gives the items until the call is aborted, and ends the call with them. */
  through<Item>(items: AsyncIterable<Item>): AsyncIterable<Item>;
}

/** The calls under way on one `Serac`. */
export class Calls {
  private readonly open = new Map<AbortController, Promise<unknown>>();
  private isClosed = false;

  async begin<Reply>(
    given: AbortSignal | undefined,
    perform: (signal: AbortSignal) => Promise<Reply>,
  ): Promise<[Reply, Lease]> {
    if (this.isClosed) throw closedError();
    const controller = new AbortController();
    const { signal } = controller;
    const untie = abortWith(given, controller);
    const end = (): void => (untie(), void this.open.delete(controller));
    const answered = unlessAborted(signal, () => perform(signal));
    this.open.set(controller, answered);
    signal.addEventListener("abort", end);
    try {
      return [await answered, { end, through: (items) => through(items, controller) }];
    } catch (error) {
      end();
      throw error;
    }
  }

  /** Lets every call be answered, and then cuts the streams and downloads that are still open. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.allSettled(this.open.values());
    for (const controller of this.open.keys()) controller.abort(closedError());
  }
}

function closedError(): SeracError {
  return new SeracError("invalid", "this Serac has been closed");
}

async function* through<Item>(items: AsyncIterable<Item>, controller: AbortController): AsyncGenerator<Item> {
  const { signal } = controller;
  const iterator = items[Symbol.asyncIterator]();
  // Whatever the source holds is let go at once, even if the caller never asks for another item.
  const release = (): void => void iterator.return?.().catch(() => {});
  if (signal.aborted) release();
  signal.addEventListener("abort", release);
  try {
    for (let next; !(next = await unlessAborted(signal, () => iterator.next())).done;) yield next.value;
  } finally {
    controller.abort();
  }
}
