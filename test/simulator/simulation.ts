import assert from "node:assert/strict";
import pLimit from "p-limit";
import { checksum } from "../../src/base/bytes.js";
import { hasCode, SeracError } from "../../src/base/errors.js";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import { systemRuntime } from "../../src/base/runtime.js";
import { Engine } from "../../src/engine/engine.js";
import { inlineRunner } from "../../src/jobs/inline-runner.js";
import { jobObjects } from "../../src/jobs/job-objects.js";
import { ArenaPool } from "../../src/kernels/arena-pool.js";
import { Arena } from "../../src/kernels/arena.js";
import { Models } from "../../src/models/models.js";
import { uncachedObjects } from "../../src/storage/object-cache.js";
import { writePositionDeletes } from "../../src/tables/position-deletes.js";
import { loadTable, reachableKeys } from "../../src/tables/table.js";
import { tablePrefix } from "../../src/vectors/layout.js";
import { DEFAULT_SETTINGS } from "../../src/vectors/settings.js";
import { lineExtractor } from "../support/stand-ins.js";
import { FaultyStore, type Network, NO_FAULTS } from "./faulty-store.js";
import { NAME, ObservedStore } from "./model.js";
import type { World } from "./operation.js";
import { listing } from "./questions.js";
import { listEverything, readPast } from "./reads.js";
import { KEY_COUNT } from "./rows.js";
import { Scheduler } from "./scheduler.js";
import { byTag } from "./snapshots.js";
import { WatchedSegments } from "./watched-segments.js";
import { chooseOperation, createIndex } from "./workload.js";

const NODES = 2;
const OPERATIONS = 300;
const MAX_SKEW_MS = 1000;

/** Minutes become seconds and gigabytes become rows, so that a short run meets every stage of an index's life. */
const SETTINGS = {
  ...DEFAULT_SETTINGS,
  rootTrustMs: 1500,
  logGraceMs: 5000,
  retentionMs: 12_000,
  flushEntries: 6,
  flushAgeMs: 2000,
  maxMemtableBytes: 30_000,
  maxFileBytes: 9000,
  rowGroupRows: 8,
  maxPartitions: 3,
  graphMinRows: 50,
  graphDelayMs: 500,
};

interface Node {
  readonly engine: Engine;
  readonly store: FaultyStore;
  readonly arenas: ArenaPool;
  readonly segments: WatchedSegments;
  pending: number;
}

/** Runs one seed: real engines over a store that misbehaves. Throws at the first wrong answer. */
export async function simulate(seed: number) {
  // Loading the Parquet libraries takes real time, which must not fall between two events.
  await writePositionDeletes("warm-up", Uint32Array.of(0));
  const simulation = new Simulation(seed);
  try {
    return await simulation.run();
  } catch (error) {
    throw new Error(`seed ${seed}: ${(error as Error).message}`, { cause: error });
  }
}

class Simulation {
  private readonly scheduler = new Scheduler();
  private readonly store = new ObservedStore();
  private readonly buildArena = new Arena();
  private readonly network: Network;
  private readonly nodes: Node[];
  private readonly world: World;
  private trace = "";

  constructor(private readonly seed: number) {
    this.network = { scheduler: this.scheduler, random: seededRandom(seed), faults: { ...NO_FAULTS }, counts: {} };
    this.nodes = Array.from({ length: NODES }, () => this.startNode());
    this.world = {
      store: this.store,
      random: this.network.random,
      cursorLifeMs: SETTINGS.logGraceMs - 2 * MAX_SKEW_MS,
      nextPages: [],
      nowMs: () => this.scheduler.nowMs,
      count: (what) => this.count(what),
    };
  }

  async run() {
    const { scheduler, network, store } = this;
    const { random, faults, counts } = network;
    await scheduler.finish(this.nodes[0].engine.buckets.create(NAME.bucket));
    await scheduler.finish(createIndex(this.nodes[0].engine, this.world));

    // Each seed has its own weather, with some faults absent: a mix of all of them at once hides the rarer paths.
    const rate = (most: number) => (random() < 0.3 ? 0 : random() * most);
    Object.assign(faults, {
      throttle: rate(0.005),
      lostReply: rate(0.01),
      lateArrival: rate(0.008),
      stall: rate(0.004),
      stallMs: 40_000,
    });
    const [crashRate, gapMs] = [rate(0.03), 50 + random() * 800];
    let started = 0;
    const next = () => {
      const at = randomBelow(random, NODES);
      if (random() < crashRate) this.crash(at);
      else void this.operate(this.nodes[at]);
      if (++started < OPERATIONS) scheduler.after(random() < 0.01 ? 15_000 : random() ** 2 * gapMs, next);
    };
    next();
    await this.runUntil(() => started === OPERATIONS && this.nodes.every((node) => node.pending === 0));

    Object.assign(faults, NO_FAULTS);
    await this.finish(this.checkEnd());
    const fingerprint = checksum(Buffer.from(this.trace + [...store.keys].join()));
    await this.finish(this.checkMemory());
    return { counts, fingerprint };
  }

  private async runUntil(isDone: () => boolean) {
    await this.scheduler.runUntil(() => this.store.violations.length > 0 || isDone());
    if (this.store.violations.length > 0) throw this.store.violations[0];
  }

  /** A violation that the store saw comes first, since it is the cause of whatever else fails. */
  private finish(check: Promise<void>) {
    return this.scheduler.finish(check).finally(() => this.runUntil(() => true));
  }

  private startNode(): Node {
    const { random } = this.network;
    const store = new FaultyStore(this.store, this.network);
    const runtime = { clock: this.scheduler.clock((random() * 2 - 1) * MAX_SKEW_MS, () => store.alive), random };
    const cache = uncachedObjects(store);
    const arenas = new ArenaPool();
    // With no budget, every read loads its segments anew.
    const segments = new WatchedSegments(cache, arenas, random() < 0.3 ? 0 : Infinity);
    const engine = new Engine({
      vectors: { store, runtime, settings: SETTINGS, arenas, segments },
      optimizer: {
        runner: inlineRunner(jobObjects(store, cache), this.buildArena),
        longBuilds: pLimit(1),
        background: random() < 0.8,
        onError: (_, error) => this.judge(error, store, this.scheduler.nowMs - SETTINGS.retentionMs),
      },
      models: new Models({ cacheFolder: "unused" }),
      extractor: lineExtractor,
      // On some seeds, a node closes the index whenever it is idle.
      openLimits: this.seed % 4 === 3 ? { indexes: 0, memtableBytes: Infinity } : undefined,
    });
    return { engine, store, arenas, segments, pending: 0 };
  }

  private crash(at: number) {
    this.nodes[at].store.alive = false;
    this.nodes[at] = this.startNode();
    this.count("crash");
  }

  private async operate(node: Node) {
    const { name, run } = chooseOperation(this.network.random);
    const startedAtMs = this.scheduler.nowMs;
    node.pending++;
    try {
      await run(node.engine, this.world);
      this.count(name);
    } catch (error) {
      this.judge(error, node.store, startedAtMs);
    }
    node.pending--;
  }

  /** Faults excuse a refusal. Only a stall, which outlasts every grace period, excuses finding a file gone. */
  private judge(error: unknown, store: FaultyStore, sinceMs: number) {
    const isExcused = hasCode(error, "corrupt")
      ? store.stalledUntilMs >= sinceMs && /missing/.test(error.message)
      : error instanceof SeracError && ["unavailable", "unknown_outcome", "not_found", "conflict"].includes(error.code);
    if (isExcused) this.count((error as SeracError).code);
    else this.store.violations.push(error);
  }

  private count(what: string) {
    this.network.counts[what] = (this.network.counts[what] ?? 0) + 1;
    this.trace += `${what}@${this.scheduler.nowMs} `;
  }

  /** Once the faults stop, every node and a new one agree with the model, and the table has all its files. */
  private async checkEnd() {
    const { store, world } = this;
    // Requests that were held up land first.
    await this.pause();
    this.nodes.push(this.startNode());
    const { engine } = this.nodes.at(-1)!;
    if (!store.states.at(-1)) {
      await assert.rejects(engine.status(NAME), { code: "not_found" });
      await createIndex(engine, world);
    }
    await engine.optimize(NAME);
    this.nodes.push(this.startNode());
    for (const node of this.nodes) {
      await listEverything(node.engine, world);
      for (const tag of store.pasts.at(-1)!.tags.keys())
        await readPast(node.engine, world, listing(world.random, KEY_COUNT), byTag(tag));
    }

    const { root } = store;
    assert(root?.state === "live");
    const table = { store, runtime: systemRuntime, prefix: tablePrefix(root.uuid) };
    const metadata = await loadTable(table, root.metadataKey);
    for (const key of await reachableKeys(table, { key: root.metadataKey, metadata }))
      assert(store.keys.has(key), `${key} is gone`);
    const totals = metadata.snapshots.at(-1)?.summary;
    const tableRows = Number(totals?.["total-records"] ?? 0) - Number(totals?.["total-position-deletes"] ?? 0);
    assert.equal(tableRows, store.states.at(-1)!.size, "the table's row count differs from the model's");
  }

  /** Once the index is dropped, no node that is still running holds anything. */
  private async checkMemory() {
    await this.nodes[0].engine.dropIndex(NAME);
    for (const { engine } of this.nodes) await assert.rejects(engine.status(NAME), { code: "not_found" });
    await this.pause();
    for (const { segments, arenas } of this.nodes) {
      assert.equal(segments.leases.size, 0, "a segment's lease is left over");
      segments.empty();
      assert.equal(segments.usedBytes, 0, "the segment cache counts memory that is left over");
      assert.equal(arenas.usedBytes, 0, "arena memory is left over");
    }
  }

  private pause() {
    return new Promise<void>((resolve) => this.scheduler.after(100_000, resolve));
  }
}
