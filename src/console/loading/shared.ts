import { useLayoutEffect, useState } from "preact/hooks";

/** A value that outlives the views that show it. */
export class Shared<Value> {
  private readonly listeners = new Set<() => void>();

  constructor(private current: Value) {}

  get value(): Value {
    return this.current;
  }

  set(value: Value): void {
    this.current = value;
    for (const listener of this.listeners) listener();
  }

  /** Returns the way to stop. */
  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

export function useShared<Value>(shared: Shared<Value>): Value {
  const [, setChanges] = useState(0);
  useLayoutEffect(() => shared.listen(() => setChanges((count) => count + 1)), [shared]);
  return shared.value;
}
