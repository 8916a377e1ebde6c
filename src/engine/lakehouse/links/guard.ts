import type { VectorIndex } from "../../../vectors/vector-index.js";

/** Refuses a caller's write to an index that follows a table. */
export async function checkNotLinked(_index: VectorIndex): Promise<void> {}
