export const PEERS = {
  hnswlib: { title: "hnswlib-node", version: "3.0.0" },
  // Its last release for Node 20.
  lancedb: { title: "LanceDB", version: "0.37.1" },
  faiss: { title: "faiss", version: "1.16.1" },
} as const;

export type PeerName = keyof typeof PEERS;

export const PEER_NAMES: readonly PeerName[] = ["hnswlib", "lancedb", "faiss"];
