// The peers are no dependencies of Serac. Each is installed when it is first asked for, into a folder of its own.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf, SeracError } from "../../base/errors.js";
import { type PeerName, PEERS } from "./peers.js";

export const PYTHON = process.platform === "win32" ? "python" : "python3";
/** The newest that LanceDB accepts. */
const ARROW_VERSION = "18.1.0";
const KEPT_OUTPUT_CHARACTERS = 600;
const MAX_OUTPUT_BYTES = 2 ** 26;

export interface InstallOptions {
  readonly cacheFolder: string;
  readonly onProgress: (message: string) => void;
  readonly signal?: AbortSignal;
}

type Run = (command: string, ...args: string[]) => Promise<string>;

interface Recipe {
  readonly needs: string;
  /** What the installed binaries are tied to, beside the platform. */
  runtime?(run: Run): Promise<string>;
  install(folder: string, version: string, run: Run): Promise<unknown>;
}

const RECIPES: Record<PeerName, Recipe> = {
  hnswlib: {
    needs: "npm, a C++ compiler, make and Python",
    install: (folder, version, run) => installWithNpm(folder, { "hnswlib-node": version }, run),
  },
  lancedb: {
    needs: "npm, and a platform that it has a binary for",
    install: (folder, version, run) =>
      installWithNpm(
        folder,
        { "@lancedb/lancedb": version, [lanceBinary()]: version, "apache-arrow": ARROW_VERSION },
        run,
      ),
  },
  faiss: {
    needs: `${PYTHON} with pip, of a version that it has a wheel for`,
    runtime: (run) => run(PYTHON, "-c", "import sys; print(sys.implementation.cache_tag)"),
    install: (folder, version, run) =>
      run(PYTHON, "-m", "pip", "install", "--only-binary", ":all:", "--target", folder, `faiss-cpu==${version}`),
  },
};

/** Returns the folder that holds the peer's `node_modules`, or its Python packages. */
export async function installPeer(peer: PeerName, options: InstallOptions): Promise<string> {
  const { title, version } = PEERS[peer];
  try {
    return await install(peer, options);
  } catch (cause) {
    options.signal?.throwIfAborted();
    const output = messageOf(cause).trim().slice(-KEPT_OUTPUT_CHARACTERS).replace(/\s+/g, " ");
    const problem = `${title} ${version} could not be installed. It needs ${RECIPES[peer].needs}`;
    throw new SeracError("unavailable", `${problem}; or leave ${peer} out of --peers. The cause: ${output}`, { cause });
  }
}

async function install(peer: PeerName, { cacheFolder, onProgress, signal }: InstallOptions): Promise<string> {
  const [{ title, version }, recipe] = [PEERS[peer], RECIPES[peer]];
  const parent = join(cacheFolder, "peers");
  await mkdir(parent, { recursive: true });
  const runtime = await recipe.runtime?.(runnerIn(parent, signal));
  const folder = join(parent, [peer, version, process.platform, process.arch, runtime].filter(Boolean).join("-"));
  if (existsSync(folder)) return folder;

  onProgress(`Installing ${title} ${version} into ${folder}, once`);
  // The folder gets its name last, so that an interrupted install is done again.
  const draft = await mkdtemp(`${folder}.`);
  try {
    await recipe.install(draft, version, runnerIn(draft, signal));
    await rename(draft, folder);
  } catch (error) {
    // Another run may have installed it meanwhile.
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true, maxRetries: 3 });
  }
  return folder;
}

function runnerIn(cwd: string, signal: AbortSignal | undefined): Run {
  return async (command, ...args) => {
    // On Windows npm is a batch file. Its arguments are constants.
    const shell = process.platform === "win32" && command === "npm";
    const { stdout } = await promisify(execFile)(command, args, { cwd, signal, shell, maxBuffer: MAX_OUTPUT_BYTES });
    return stdout.trim();
  };
}

async function installWithNpm(folder: string, dependencies: Record<string, string>, run: Run): Promise<void> {
  const manifest = { private: true, dependencies, allowScripts: { "hnswlib-node": true } };
  await writeFile(join(folder, "package.json"), JSON.stringify(manifest));
  await run("npm", "install", "--prefix", ".", "--omit=optional", "--no-audit", "--no-fund", "--loglevel=error");
}

/** It is one of LanceDB's optional dependencies. The others bring embedding models, and are left out. */
function lanceBinary(): string {
  const { platform, arch } = process;
  // Node's types leave the report untyped.
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const linuxLibrary = header.glibcVersionRuntime ? "-gnu" : "-musl";
  const library = platform === "linux" ? linuxLibrary : platform === "win32" ? "-msvc" : "";
  return `@lancedb/lancedb-${platform}-${arch}${library}`;
}
