// Compiles the optional addon into dist/, or the folder given.
// Where that cannot be done, it says so and succeeds: WebAssembly does the same work.
import { execFileSync } from "node:child_process";
import console from "node:console";
import { mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import headers from "node-api-headers";

const SOURCES = fileURLToPath(new URL(".", import.meta.url));
const DIST = process.argv[2] ?? join(SOURCES, "..", "dist");
const ADDON = join(DIST, "serac.node");

// A product and a sum are never fused behind our back, so that results have the same bits as WebAssembly's.
const FLAGS = [
  "-std=gnu11",
  "-O3",
  "-Wall",
  "-fPIC",
  "-fvisibility=hidden",
  "-fno-strict-aliasing",
  "-ffp-contract=off",
];
const AVX2 = ["avx2", "fma", "bmi", "popcnt"];
const SETS = { avx2: AVX2, avx512: [...AVX2, "avx512bw", "avx512dq", "avx512vl", "avx512vbmi", "avx512vnni"] };

function compile(...args) {
  execFileSync(process.env.CC || "cc", [...FLAGS, ...args], { cwd: SOURCES, stdio: ["ignore", "inherit", "inherit"] });
}

function build(work) {
  if (process.platform !== "linux" || process.arch !== "x64") throw new Error("it is written for Linux on x86-64");
  const objects = Object.entries(SETS).map(([set, features]) => {
    const object = join(work, `${set}.o`);
    compile("-c", "kernels/set.c", `-DKERNELS=${set}_kernels`, ...features.map((name) => `-m${name}`), "-o", object);
    return object;
  });
  const built = join(work, "serac.node");
  compile(
    "-shared",
    "-I",
    headers.include_dir,
    "addon.c",
    "bind-kernels.c",
    "io.c",
    "memory.c",
    ...objects,
    "-lm",
    "-o",
    built,
  );
  // A rename leaves alone the processes that have the old one loaded.
  renameSync(built, ADDON);
}

mkdirSync(DIST, { recursive: true });
const work = mkdtempSync(join(DIST, ".native-"));
try {
  build(work);
} catch (error) {
  rmSync(ADDON, { force: true });
  const reason = error.code === "ENOENT" ? "there is no C compiler" : error.message.split("\n")[0];
  console.warn(`The native addon is not built: ${reason}. Serac will run on WebAssembly alone.`);
} finally {
  rmSync(work, { recursive: true, force: true });
}
