import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

export interface Load<Value> {
  /** While new inputs load, that of the old ones. A reload that fails leaves it as it is. */
  readonly value?: Value;
  readonly error?: unknown;
  /** Whether `value` or `error` is yet to come for the present inputs. */
  readonly isLoading: boolean;
  reload(): void;
}

interface Outcome<Value> {
  readonly loader: Loader;
  readonly value?: Value;
  readonly error?: unknown;
}

/** The loads for one set of inputs. They run one at a time, however often they are asked for. */
interface Loader {
  readonly controller: AbortController;
  isRunning?: boolean;
  isDue?: boolean;
}

/** Loads anew when an input changes. An earlier load is given up, so its reply can never replace a later one's. */
export function useLoad<Value>(load: (signal: AbortSignal) => Promise<Value>, inputs: readonly unknown[]): Load<Value> {
  const loader = useMemo((): Loader => ({ controller: new AbortController() }), inputs);
  const [outcome, setOutcome] = useState<Outcome<Value>>();
  const { signal } = loader.controller;

  const run = async (): Promise<void> => {
    loader.isDue = true;
    if (loader.isRunning) return;
    loader.isRunning = true;
    while (loader.isDue && !signal.aborted) {
      loader.isDue = false;
      const result = await load(signal).then(
        (value) => ({ value, error: undefined }),
        (error: unknown) => ({ error }),
      );
      if (!signal.aborted) setOutcome((last) => ({ ...(last?.loader === loader && last), loader, ...result }));
    }
    loader.isRunning = false;
  };
  useLayoutEffect(() => {
    void run();
    return () => loader.controller.abort();
  }, [loader]);

  const isLoading = outcome?.loader !== loader;
  const reload = (): void => {
    // With nothing else to show, another attempt looks like the first.
    setOutcome((last) => (last?.value === undefined ? undefined : last));
    void run();
  };
  return { value: outcome?.value, error: isLoading ? undefined : outcome.error, isLoading, reload };
}

/** Reloads some time after each reply or failure, once there is something to keep fresh. */
export function useRefresh({ value, error, reload }: Load<unknown>, pauseMs: number | undefined): void {
  useEffect(() => {
    if (value === undefined || pauseMs === undefined) return undefined;
    const timer = setTimeout(reload, pauseMs);
    return () => clearTimeout(timer);
  }, [value, error, pauseMs]);
}

/** Reloads when `revision` changes, without dimming what is shown. */
export function useReloadOn({ reload }: Load<unknown>, revision: unknown): void {
  const loaded = useRef(revision);
  useEffect(() => {
    if (loaded.current !== revision) reload();
    loaded.current = revision;
  }, [revision]);
}
