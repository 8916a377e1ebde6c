// What a scan and a walk cost, in nanoseconds on the benchmark's machine. Only their ratios matter.
import { type KernelSet, kernelSet } from "../kernels/kernel-set.js";
import { type CodeShape, recordBytesOf } from "../pq/codes.js";
import type { ScanTuning } from "../pq/tuning.js";

const NS_PER_RECORD_BYTE: Record<KernelSet, number> = { avx512: 0.045, avx2: 0.06, wasm: 0.16 };
const NS_PER_NODE_READ = 1000;
/** The new neighbours of a typical node. */
export const ROWS_PER_HOP = 18;
/** Their codes are scattered, and the walk has no native kernel. */
const NS_PER_SCATTERED_BYTE = 0.35;
/** A walk of 100,000 text embeddings takes half as many. A graph must gain enough to be worth its build. */
const HOPS_TO_BEAT = 250;

export function scanNs(rows: number, recordBytes: number): number {
  return rows * recordBytes * NS_PER_RECORD_BYTE[kernelSet()];
}

export function walkNs(hops: number, recordBytes: number): number {
  return hops * (NS_PER_NODE_READ + ROWS_PER_HOP * recordBytes * NS_PER_SCATTERED_BYTE);
}

/** Whether a walk is likely to beat a segment's typical scan. */
export function isGraphWorthBuilding(shape: CodeShape, { typicalRows }: ScanTuning): boolean {
  const recordBytes = recordBytesOf(shape);
  return scanNs(typicalRows, recordBytes) > walkNs(HOPS_TO_BEAT, recordBytes);
}
