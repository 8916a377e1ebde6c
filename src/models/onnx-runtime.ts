import { createRequire } from "node:module";
import type * as Ort from "onnxruntime-web";
import { messageOf } from "../base/errors.js";

export interface OnnxRuntime {
  readonly api: Pick<typeof Ort, "InferenceSession" | "Tensor">;
  readonly sessionOptions: Ort.InferenceSession.SessionOptions;
  /** Why this is the WASM runtime, if it is. */
  readonly nativeFailure: string | undefined;
}

/** The native runtime where it loads, and the WASM one elsewhere. */
export async function loadOnnxRuntime(threads: number, knownFailure: string | undefined): Promise<OnnxRuntime> {
  if (knownFailure !== undefined) return loadWasm(threads, knownFailure);
  try {
    return loadNative(threads);
  } catch (error) {
    return loadWasm(threads, messageOf(error).split("\n", 1)[0]!);
  }
}

function loadNative(threads: number): OnnxRuntime {
  // The package is optional, so the compiler must not look for it. Both runtimes export the same interface.
  const api: OnnxRuntime["api"] = createRequire(import.meta.url)("onnxruntime-node");
  // Waking a thread for each operator is slow, but one that spins on after a run would take its core from searches.
  const extra = { session: { force_spinning_stop: "1" } };
  return { api, sessionOptions: { intraOpNumThreads: threads, extra }, nativeFailure: undefined };
}

async function loadWasm(threads: number, nativeFailure: string): Promise<OnnxRuntime> {
  const api = await import("onnxruntime-web");
  api.env.wasm.numThreads = threads;
  return { api, sessionOptions: { executionProviders: ["wasm"] }, nativeFailure };
}
