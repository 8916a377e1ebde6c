export const SERAC = "Serac";
export const PEER = "hnswlib-node";

export type ContenderName = typeof SERAC | typeof PEER;

export const SERAC_SERIES = { planned: "Serac", graph: "Serac, graph", scan: "Serac, scan" } as const;
