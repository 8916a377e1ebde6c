import { useRef, useState } from "preact/hooks";

export interface Action {
  readonly isBusy: boolean;
  readonly error?: unknown;
  /** Does nothing while the work before is under way. */
  run(work: () => Promise<unknown>): void;
}

/** The state of a change that the user asks for. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  const isRunning = useRef(false);
  const end = (error?: unknown): void => {
    isRunning.current = false;
    setState({ isBusy: false, error });
  };
  const run: Action["run"] = (work) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    work().then(() => end(), end);
  };
  return { ...state, run };
}
