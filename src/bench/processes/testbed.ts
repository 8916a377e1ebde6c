import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type ContenderName, describeSettings, type IndexSpec, type PlacedIndex } from "../contenders/contender.js";
import { installPeer, type InstallOptions } from "../peers/install.js";
import { PEERS } from "../peers/peers.js";
import { ContenderProcess } from "./contender-process.js";
import type { BuildResult } from "./host.js";
import { type Memory, memoryOf, peakBytesOf } from "./memory.js";
import { pinningCommand } from "./pinning.js";
import type { Run, RunRequest } from "./timing.js";

export interface TestbedOptions extends InstallOptions {
  /** Where the indexes are built. The caller removes it. */
  readonly scratch: string;
  /** These contenders' indexes are built in this folder instead, unless an earlier run left them there. */
  readonly keep?: { readonly folder: string; readonly contenders: readonly ContenderName[] };
}

export interface Build extends BuildResult {
  readonly peakBytes?: number;
  readonly storedBytes: number;
  /** The figures are an earlier run's. */
  readonly isKept?: boolean;
}

/** Builds each index once, and serves it from a process of its own. Only one process works at a time. */
export class Testbed {
  private readonly pinning = pinningCommand();
  private readonly built = new Map<string, { index: PlacedIndex; build: Build }>();
  private readonly serving = new Map<string, ContenderProcess>();

  constructor(private readonly options: TestbedOptions) {}

  get isPinned(): boolean {
    return this.pinning.length > 0;
  }

  async build(spec: IndexSpec): Promise<Build> {
    return (await this.place(spec)).build;
  }

  async run(spec: IndexSpec, request: RunRequest): Promise<Run> {
    return (await this.serverOf(spec)).call("run", request);
  }

  /** That of a fresh process which has opened the index and answered the queries. */
  async memory(spec: IndexSpec, request: RunRequest): Promise<Memory | undefined> {
    await this.release(spec);
    await this.run(spec, request);
    const memory = memoryOf((await this.serverOf(spec)).pid, (await this.place(spec)).index.folder);
    await this.release(spec);
    return memory;
  }

  /** Ends the index's process, to free its memory. The next run starts another. */
  async release(spec: IndexSpec): Promise<void> {
    await this.serving.get(keyOf(spec))?.end();
    this.serving.delete(keyOf(spec));
  }

  async releaseAll(): Promise<void> {
    await Promise.all(Array.from(this.serving.values(), (server) => server.end()));
    this.serving.clear();
  }

  private async serverOf(spec: IndexSpec): Promise<ContenderProcess> {
    const running = this.serving.get(keyOf(spec));
    if (running) return running;
    const { index } = await this.place(spec);
    const server = new ContenderProcess(index, { pinning: this.pinning, signal: this.options.signal });
    this.serving.set(keyOf(spec), server);
    await server.call("open", index);
    return server;
  }

  private async place(spec: IndexSpec): Promise<{ index: PlacedIndex; build: Build }> {
    const [key, { contender }, { keep, scratch }] = [keyOf(spec), spec, this.options];
    const known = this.built.get(key);
    if (known) return known;
    const library = contender === "serac" ? "" : await installPeer(contender, this.options);
    const folder = join(keep?.contenders.includes(contender) ? keep.folder : scratch, key);
    const index = { ...spec, folder, library };
    // Written last, so that an interrupted build is done again.
    const record = `${folder}.json`;
    const build: Build = existsSync(record)
      ? { ...JSON.parse(await readFile(record, "utf8")), isKept: true }
      : await this.buildAnew(index);
    await writeFile(record, JSON.stringify(build));
    this.built.set(key, { index, build });
    return { index, build };
  }

  private async buildAnew(index: PlacedIndex): Promise<Build> {
    const { contender, options, rows, folder } = index;
    this.options.onProgress(`Building ${rows.count} rows with ${contender}: ${describeSettings(options)}`);
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder, { recursive: true });
    const builder = new ContenderProcess(index, { signal: this.options.signal });
    try {
      const result = await builder.call("build", index);
      return { ...result, peakBytes: peakBytesOf(builder.pid), storedBytes: await bytesUnder(folder) };
    } finally {
      await builder.end();
    }
  }
}

function keyOf({ contender, options, rows, metric }: IndexSpec): string {
  const version = contender === "serac" ? "" : PEERS[contender].version;
  const facts = JSON.stringify([version, options, rows.path, rows.count, rows.dimension, metric]);
  return `${contender}-${createHash("sha256").update(facts).digest("hex").slice(0, 16)}`;
}

async function bytesUnder(folder: string): Promise<number> {
  let bytes = 0;
  for (const name of await readdir(folder, { recursive: true })) {
    const entry = await stat(join(folder, name));
    if (entry.isFile()) bytes += entry.size;
  }
  return bytes;
}
