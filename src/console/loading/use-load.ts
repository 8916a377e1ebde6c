import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";

export interface Load<Value> {
  /** While a load is under way, that of the one before. */
  readonly value?: Value;
  readonly error?: unknown;
  /** Whether `value` or `error` is yet to come for the present inputs. A reload does not count. */
  readonly isLoading: boolean;
  reload(): void;
}

interface Outcome<Value> {
  readonly inputs: object;
  readonly value?: Value;
  readonly error?: unknown;
}

/** Loads anew when an input changes. An earlier load is given up, so its reply can never replace a later one's. */
export function useLoad<Value>(load: (signal: AbortSignal) => Promise<Value>, inputs: readonly unknown[]): Load<Value> {
  const identity = useMemo(() => ({}), inputs);
  const [attempt, setAttempt] = useState(0);
  const [outcome, setOutcome] = useState<Outcome<Value>>();

  useLayoutEffect(() => {
    const controller = new AbortController();
    const settle = (result: Omit<Outcome<Value>, "inputs">): void => {
      if (!controller.signal.aborted) setOutcome({ inputs: identity, ...result });
    };
    load(controller.signal).then(
      (value) => settle({ value }),
      (error: unknown) => settle({ error }),
    );
    return () => controller.abort();
  }, [identity, attempt]);

  const isLoading = outcome?.inputs !== identity;
  const reload = (): void => {
    if (outcome?.error) setOutcome(undefined);
    setAttempt((count) => count + 1);
  };
  return { value: outcome?.value, error: isLoading ? undefined : outcome.error, isLoading, reload };
}

/** Reloads some time after each reply, so a slow server is never asked twice at once. */
export function useRefresh({ value, reload }: Load<unknown>, pauseMs: number | undefined): void {
  useEffect(() => {
    if (value === undefined || pauseMs === undefined) return undefined;
    const timer = setTimeout(reload, pauseMs);
    return () => clearTimeout(timer);
  }, [value, pauseMs]);
}
