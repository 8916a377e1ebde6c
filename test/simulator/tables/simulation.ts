import assert from "node:assert/strict";
import pLimit from "p-limit";
import { checksum } from "../../../src/base/bytes.js";
import { SeracError } from "../../../src/base/errors.js";
import { randomBelow, seededRandom } from "../../../src/base/random.js";
import { Engine } from "../../../src/engine/engine.js";
import type { Lakehouse } from "../../../src/engine/lakehouse/lakehouse.js";
import { inlineRunner } from "../../../src/jobs/inline-runner.js";
import { jobObjects } from "../../../src/jobs/job-objects.js";
import { ArenaPool } from "../../../src/kernels/arena-pool.js";
import { Arena } from "../../../src/kernels/arena.js";
import { uncachedObjects } from "../../../src/storage/object-cache.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";
import { HOUR_MS } from "../../../src/tables/maintenance/config.js";
import { writePositionDeletes } from "../../../src/tables/position-deletes.js";
import { DEFAULT_TABLE_SETTINGS } from "../../../src/tables/settings.js";
import { DEFAULT_SETTINGS } from "../../../src/vectors/settings.js";
import { lineExtractor, standInModels } from "../../support/stand-ins.js";
import { FaultyStore, type Network, NO_FAULTS } from "../faulty-store.js";
import { Scheduler } from "../scheduler.js";
import { WatchedSegments } from "../watched-segments.js";
import { archivedStore } from "./archive.js";
import { checkFiles, checkRows, versionsUpTo } from "./verdicts.js";
import { append, chooseOperation, cleanOrphans, expire, sweep, TABLE, TABLE_NAME, World } from "./workload.js";

const OPERATIONS = 70;
const MAX_SKEW_MS = 30_000;
const SHORT_STALL_MS = 20_000;
/** Longer than the readers' grace period, and than the age of an orphan. */
const LONG_MS = 30 * HOUR_MS;
const MAX_IDLE_TURNS = 10_000;

interface Node {
  readonly lakehouse: Lakehouse;
  readonly store: FaultyStore;
  pending: number;
}

/** Runs one seed: nodes that write to one table and maintain it, over a store that misbehaves. */
export async function simulateTables(seed: number) {
  // Loading the Parquet libraries takes real time, which must not fall between two events.
  await writePositionDeletes("warm-up", Uint32Array.of(0));
  return new TableSimulation(seed).run().catch((cause: Error) => {
    throw new Error(`table seed ${seed}: ${cause.message}`, { cause });
  });
}

class TableSimulation {
  private readonly scheduler = new Scheduler();
  private readonly clock = this.scheduler.clock(0, () => true);
  private readonly stored = archivedStore(this.clock);
  private readonly buildArena = new Arena();
  private readonly violations: unknown[] = [];
  private readonly network: Network;
  private readonly world: World;
  private readonly nodes: Node[];
  private trace = "";

  constructor(seed: number) {
    const random = seededRandom(seed);
    this.network = { scheduler: this.scheduler, random, faults: { ...NO_FAULTS }, counts: {} };
    this.world = new World(random);
    this.nodes = [this.startNode(), this.startNode()];
  }

  async run() {
    const { world, stored, network } = this;
    await this.finish(this.prepare(this.nodes[0].lakehouse));
    const hasLongStalls = network.random() < 0.3;
    await this.storm(hasLongStalls ? LONG_MS : SHORT_STALL_MS);
    const { lakehouse } = this.startNode();
    await this.finish(this.clock.sleep(2 * LONG_MS));
    const { metadataLocation, location } = await this.finish(lakehouse.catalog.getTable(TABLE_NAME));
    await checkRows(await versionsUpTo(stored, metadataLocation!), world);

    const last = await this.finish(this.tidyUp(lakehouse));
    // An expiry that is held up between its note and its commit shortens the grace period by as much.
    const graceMs = hasLongStalls ? 0 : DEFAULT_TABLE_SETTINGS.readerGraceMs / 2;
    const needed = await checkFiles(await versionsUpTo(stored, last), stored, graceMs);
    for await (const { path } of storeFiles(stored.store).list(location)) assert(needed.has(path), `${path} is left`);
    return { counts: network.counts, fingerprint: checksum(Buffer.from(this.trace + [...needed].join())) };
  }

  private async prepare(lakehouse: Lakehouse) {
    const properties = { "write.metadata.previous-versions-max": "3" };
    await lakehouse.tables.create({ ...TABLE, columns: ["id int not null, part int"], properties });
    this.world.tableId = (await lakehouse.catalog.getTable(TABLE_NAME)).id;
    await append(lakehouse, this.world);
  }

  private async storm(stallMs: number) {
    const { nodes, scheduler } = this;
    const { random, faults } = this.network;
    const rate = (most: number) => (random() < 0.25 ? 0 : random() * most);
    Object.assign(faults, { throttle: rate(0.004), lostReply: rate(0.02), lateArrival: rate(0.01) });
    Object.assign(faults, { stall: rate(0.003), stallMs });
    const [crashRate, gapMs] = [0.01 + rate(0.07), 500 + random() * 3000];
    const endOutages = this.causeOutages(rate(0.06));
    let started = 0;
    const next = () => {
      const at = randomBelow(random, nodes.length);
      if (random() < crashRate) this.crash(at);
      else void this.operate(nodes[at]);
      if (++started < OPERATIONS) scheduler.after(random() < 0.08 ? random() * LONG_MS : random() ** 2 * gapMs, next);
    };
    next();
    await this.runUntil(() => started === OPERATIONS && nodes.every((node) => node.pending === 0));
    endOutages();
    Object.assign(faults, NO_FAULTS);
  }

  /** The store takes a conditional write and falls silent, so that its sender cannot find out. */
  private causeOutages(rate: number) {
    const { store } = this.stored;
    const { random, faults } = this.network;
    const [putIf, { throttle }] = [store.putIf.bind(store), faults];
    let cancel = () => {};
    store.putIf = async (...request) => {
      const outcome = await putIf(...request);
      if (random() >= rate) return outcome;
      this.count("outage");
      faults.throttle = 1;
      cancel();
      cancel = this.scheduler.after(random() * 10_000, () => (faults.throttle = throttle));
      return { outcome: "unknown", cause: new Error("timed out") };
    };
    return () => {
      cancel();
      store.putIf = putIf;
    };
  }

  private async tidyUp(lakehouse: Lakehouse) {
    await expire(lakehouse, this.world);
    await this.clock.sleep(LONG_MS);
    await sweep(lakehouse, this.world);
    await cleanOrphans(lakehouse, this.world);
    return (await lakehouse.catalog.loadTable(TABLE_NAME)).metadataLocation;
  }

  private async runUntil(isDone: () => boolean) {
    const { scheduler, violations } = this;
    let idleTurns = 0;
    await scheduler.runUntil(() => {
      if (violations.length > 0 || isDone()) return true;
      // A long loop rests for a turn of the event loop, and has no event meanwhile.
      if (scheduler.isIdle && idleTurns++ < MAX_IDLE_TURNS) scheduler.after(0, () => {});
      return false;
    });
    if (violations.length > 0) throw violations[0];
  }

  private async finish<T>(work: Promise<T>) {
    let isSettled = false;
    void Promise.allSettled([work]).then(() => (isSettled = true));
    await this.runUntil(() => isSettled);
    return work;
  }

  private startNode(): Node {
    const { random } = this.network;
    const store = new FaultyStore(this.stored.store, this.network);
    const clock = this.scheduler.clock((random() * 2 - 1) * MAX_SKEW_MS, () => store.alive);
    const [cache, arenas] = [uncachedObjects(store), new ArenaPool()];
    const segments = new WatchedSegments(cache, arenas, Infinity);
    const { lakehouse } = new Engine({
      vectors: { store, runtime: { clock, random }, settings: DEFAULT_SETTINGS, arenas, segments },
      optimizer: {
        runner: inlineRunner(jobObjects(store, cache), this.buildArena),
        longBuilds: pLimit(1),
        background: false,
        onError: (_, error) => this.judge(error),
      },
      models: standInModels(),
      extractor: lineExtractor,
    });
    return { lakehouse, store, pending: 0 };
  }

  private crash(at: number) {
    this.nodes[at].store.alive = false;
    this.nodes[at] = this.startNode();
    this.count("crash");
  }

  private async operate(node: Node) {
    const { name, run } = chooseOperation(this.network.random);
    node.pending++;
    await run(node.lakehouse, this.world).then(
      () => this.count(name),
      (error: unknown) => this.judge(error),
    );
    node.pending--;
  }

  /** Faults excuse a refusal. A file may be gone, or too old to commit, only for a request that was held up for long. */
  private judge(error: unknown) {
    const isExcused = ({ code, message }: SeracError) => {
      if (/is missing|orphan cleanup may be/.test(message)) return this.network.faults.stallMs === LONG_MS;
      // The target of a tag or a rollback may expire before its commit.
      return code === "invalid" ? /has no snapshot/.test(message) : code !== "corrupt" && code !== "unsupported";
    };
    if (error instanceof SeracError && isExcused(error)) this.count(error.code);
    else this.violations.push(error);
  }

  private count(what: string) {
    this.network.counts[what] = (this.network.counts[what] ?? 0) + 1;
    this.trace += `${what}@${this.scheduler.nowMs} `;
  }
}
