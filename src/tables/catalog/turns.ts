/** Lets work that shares a key run one at a time, in the order of arrival. */
export class Turns {
  private readonly last = new Map<string, Promise<unknown>>();

  /** It joins the queues of all its keys at once, so no two can wait for each other. */
  take<T>(keys: readonly string[], work: () => Promise<T>): Promise<T> {
    const result = Promise.all(keys.flatMap((key) => this.last.get(key) ?? [])).then(work);
    const leave = (): void => {
      for (const key of keys) if (this.last.get(key) === ended) this.last.delete(key);
    };
    const ended = result.then(leave, leave);
    for (const key of keys) this.last.set(key, ended);
    return result;
  }

  async settled(): Promise<void> {
    await Promise.all(this.last.values());
  }
}
