// What goes wrong deep in the engine and is mended there, told to whoever watches this process.
import { hasCode } from "./errors.js";

export type Incident =
  /** `entry` is among the `imports` of package.json. The next job starts another. */
  | { readonly kind: "worker_death"; readonly entry: string }
  | { readonly kind: "damage"; readonly objectKey: string }
  | { readonly kind: "background_failure"; readonly task: string };

const watchers = new Set<(incident: Incident) => void>();

export function reportIncident(incident: Incident): void {
  for (const watcher of watchers) watcher(incident);
}

/** Does nothing unless the error names a damaged object. */
export function reportDamage(error: unknown): void {
  if (hasCode(error, "corrupt") && error.objectKey) reportIncident({ kind: "damage", objectKey: error.objectKey });
}

/** Returns a function that ends the watch. */
export function watchIncidents(watcher: (incident: Incident) => void): () => void {
  watchers.add(watcher);
  return () => void watchers.delete(watcher);
}
