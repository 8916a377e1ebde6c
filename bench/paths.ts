import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const BENCH_FOLDER = fileURLToPath(new URL(".", import.meta.url));
export const CACHE_FOLDER = join(BENCH_FOLDER, "..", ".cache");
export const OUTPUT_FOLDER = join(CACHE_FOLDER, "bench");
