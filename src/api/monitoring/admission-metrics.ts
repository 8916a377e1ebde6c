import type { Admission, PoolCounts } from "../admission/admission.js";
import { KINDS } from "../admission/kinds.js";
import type { Metrics } from "./metrics.js";

export function addAdmissionMetrics(metrics: Metrics, admission: Admission): void {
  const counts = metrics.shared(() => admission.counts());
  const byKind = (figure: keyof PoolCounts) => (): Record<string, number> =>
    Object.fromEntries(KINDS.map((kind) => [kind, counts().pools[kind][figure]]));
  metrics.reading("serac_admission_running", "Requests that have a place.", byKind("used"), "kind");
  metrics.reading("serac_admission_places", "How many may have one.", byKind("capacity"), "kind");
  metrics.reading(
    "serac_admission_waiting",
    "Requests that wait for a place, or for memory.",
    () => ({ ...byKind("waiting")(), memory: counts().pools.memory.waiting }),
    "kind",
  );
  metrics.reading("serac_request_memory_bytes", "Held for bodies and replies.", () => counts().pools.memory.used);
  metrics.reading("serac_connections", "Open connections.", () => counts().connections);
  metrics.reading(
    "serac_connections_cut_total",
    "Connections closed to make room, or for being too slow.",
    () => ({ room: counts().connectionsClosedForRoom, slow: counts().slowClientsCutOff }),
    "cause",
  );
}
