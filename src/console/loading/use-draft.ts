import { useLayoutEffect, useState } from "preact/hooks";

/** What is being typed in place of a value in the address. It gives way when that changes, as it does on Back. */
export function useDraft(value: string): [string, (draft: string) => void] {
  const [draft, setDraft] = useState(value);
  useLayoutEffect(() => setDraft(value), [value]);
  return [draft, setDraft];
}
