import { spawnSync } from "node:child_process";

/** The words that confine a command to one core: the last that this process may use. None without `taskset`. */
export function pinningCommand(): string[] {
  const { stdout, status } = spawnSync("taskset", ["-cp", String(process.pid)], { encoding: "utf8" });
  const core = status === 0 ? /(\d+)\s*$/.exec(stdout)?.[1] : undefined;
  return core === undefined ? [] : ["taskset", "-c", core];
}

/** For faiss, its BLAS and LanceDB. They also hold where nothing can be pinned. */
export const ONE_THREAD = {
  OMP_NUM_THREADS: "1",
  OPENBLAS_NUM_THREADS: "1",
  LANCE_CPU_THREADS: "1",
  RAYON_NUM_THREADS: "1",
  TOKIO_WORKER_THREADS: "1",
};
