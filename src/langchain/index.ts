// `serac/langchain`. It reaches Serac only through the client's methods, and loads nothing of the server.
export type { SeracFilter } from "./filter.js";
export { SeracRetriever, type SeracRetrieverOptions } from "./retriever.js";
export { SeracVectorStore, type SeracVectorStoreOptions } from "./vector-store.js";
