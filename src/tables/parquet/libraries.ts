import { createRequire } from "node:module";
import type * as Arrow from "apache-arrow";
import type * as ParquetWasm from "parquet-wasm/node";

// A process that only answers queries never pays for these two. They are required rather than imported, because
// import() waits on the event loop, and the simulator runs on promises alone.
const load = createRequire(import.meta.url);
let arrow: typeof Arrow | undefined;
let parquetWasm: typeof ParquetWasm | undefined;

export function loadArrow(): typeof Arrow {
  return (arrow ??= load("apache-arrow") as typeof Arrow);
}

export function loadParquetWasm(): typeof ParquetWasm {
  return (parquetWasm ??= load("parquet-wasm/node") as typeof ParquetWasm);
}
