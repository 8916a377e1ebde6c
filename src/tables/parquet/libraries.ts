import type * as Arrow from "apache-arrow";
import type * as ParquetWasm from "parquet-wasm/node";
import { lazyLibrary } from "../../base/lazy.js";

export const loadArrow = lazyLibrary<typeof Arrow>("apache-arrow");
export const loadParquetWasm = lazyLibrary<typeof ParquetWasm>("parquet-wasm/node");
