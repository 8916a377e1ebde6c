import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { quote, SeracError } from "../base/errors.js";
import { nativeAddon } from "../base/native.js";
import type { Kernels } from "./exports.js";

/** Fastest first. */
const KERNEL_SETS = ["avx512", "avx2", "wasm"] as const;

export type KernelSet = (typeof KERNEL_SETS)[number];

let compiled: WebAssembly.Module | undefined;
let chosen: KernelSet | undefined;

/** Those that this install and this processor can run, fastest first. */
export function usableKernelSets(): KernelSet[] {
  return KERNEL_SETS.filter((set) => set === "wasm" || nativeAddon?.bindKernels(set, new Uint8Array(1)));
}

/** The set that SERAC_KERNELS names, or else the fastest. */
export function kernelSet(): KernelSet {
  if (chosen) return chosen;
  const usable = usableKernelSets();
  const wanted = process.env.SERAC_KERNELS || usable[0]!;
  chosen = usable.find((set) => set === wanted);
  if (chosen) return chosen;
  throw new SeracError("invalid", `SERAC_KERNELS is ${quote(wanted)}, but this machine runs only ${usable.join(", ")}`);
}

/** A native set replaces the kernels that gain from wider registers. `memory` is shared, and so never moves. */
export function instantiateKernels(memory: WebAssembly.Memory, set: KernelSet): Kernels {
  compiled ??= new WebAssembly.Module(readFileSync(createRequire(import.meta.url).resolve("#kernels.wasm")));
  const { exports } = new WebAssembly.Instance(compiled, { env: { memory } });
  const native = set === "wasm" ? undefined : nativeAddon?.bindKernels(set, new Uint8Array(memory.buffer));
  // The build makes both from the sources that Kernels describes.
  return { ...exports, ...native } as unknown as Kernels;
}
