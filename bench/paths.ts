import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const BENCH_FOLDER = fileURLToPath(new URL(".", import.meta.url));
export const CACHE_FOLDER = join(BENCH_FOLDER, "..", ".cache");
export const OUTPUT_FOLDER = join(CACHE_FOLDER, "bench");
export const VECTORS_FOLDER = join(OUTPUT_FOLDER, "vectors");
export const TRUTH_FOLDER = join(OUTPUT_FOLDER, "truth");
