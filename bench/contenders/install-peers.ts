import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BENCH_FOLDER } from "../paths.js";
import { PEER } from "./names.js";

/** Installs bench/package.json unless that is done, and returns the peer's version. */
export function installPeers(onProgress: (message: string) => void): string {
  const lock = readFileSync(join(BENCH_FOLDER, "package-lock.json"), "utf8");
  // Written last, so that an interrupted install is done again.
  const stamp = join(BENCH_FOLDER, "node_modules", ".installed");
  const wanted = `${process.platform} ${process.arch}\n${lock}`;
  if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
    onProgress(`Installing and compiling ${PEER}, once`);
    const { status } = spawnSync("npm ci --no-audit --no-fund", {
      cwd: BENCH_FOLDER,
      shell: true,
      stdio: ["ignore", process.stderr, process.stderr],
    });
    if (status !== 0) throw new Error(`${PEER} could not be installed; it needs a C++ compiler, make and Python`);
    writeFileSync(stamp, wanted);
  }
  return JSON.parse(lock).packages[`node_modules/${PEER}`].version;
}
