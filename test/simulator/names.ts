export const SIMULATION_NAMES = ["indexes", "buckets", "objects", "tables", "catalog", "links", "mixed"] as const;

export type SimulationName = (typeof SIMULATION_NAMES)[number];
