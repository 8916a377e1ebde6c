import assert from "node:assert/strict";
import pLimit from "p-limit";
import { checksum } from "../../../src/base/bytes.js";
import { hasCode, SeracError, unless } from "../../../src/base/errors.js";
import { randomBelow, seededRandom } from "../../../src/base/random.js";
import { Engine } from "../../../src/engine/engine.js";
import { inlineRunner } from "../../../src/jobs/inline-runner.js";
import { jobObjects } from "../../../src/jobs/job-objects.js";
import { ArenaPool } from "../../../src/kernels/arena-pool.js";
import { Arena } from "../../../src/kernels/arena.js";
import { DAY_MS } from "../../../src/objects/limits.js";
import { uncachedObjects } from "../../../src/storage/object-cache.js";
import { writePositionDeletes } from "../../../src/tables/position-deletes.js";
import { DEFAULT_SETTINGS } from "../../../src/vectors/settings.js";
import { lineExtractor, StandInEmbedder, standInModels } from "../../support/stand-ins.js";
import { FaultyStore, type Network, NO_FAULTS } from "../faulty-store.js";
import { Scheduler } from "../scheduler.js";
import { WatchedSegments } from "../watched-segments.js";
import { bucket, History, KEYS, MAX_SKEW_MS } from "./history.js";
import { queryIndex } from "./reads.js";
import { checkChanges, checkDrained, checkIndexed, checkNothingLeft, checkPurges } from "./verdicts.js";
import { chooseOperation, put, setPolicy } from "./workload.js";
import { DIMENSIONS, INDEXES, nameOf, World } from "./world.js";

const OPERATIONS = 150;
const MAX_EVENTS_TO_REST = 100_000;
const SETTINGS = {
  ...DEFAULT_SETTINGS,
  rootTrustMs: 1500,
  logGraceMs: 5000,
  retentionMs: 12_000,
  flushEntries: 8,
  flushAgeMs: 4000,
};

interface Node {
  readonly engine: Engine;
  readonly store: FaultyStore;
  pending: number;
}

/** Runs one seed: real engines that index a bucket, over a store and models that misbehave. */
export async function simulateBuckets(seed: number) {
  // Loading the Parquet libraries takes real time, which must not fall between two events.
  await writePositionDeletes("warm-up", Uint32Array.of(0));
  return new BucketSimulation(seed).run().catch((cause: Error) => {
    throw new Error(`bucket seed ${seed}: ${cause.message}`, { cause });
  });
}

class BucketSimulation {
  private readonly scheduler = new Scheduler();
  private readonly history = new History(this.scheduler, SETTINGS);
  private readonly buildArena = new Arena();
  private readonly violations: unknown[] = [];
  private readonly network: Network;
  private readonly world: World;
  private readonly nodes: Node[];
  private outageRate = 0;
  private trace = "";

  constructor(seed: number) {
    const random = seededRandom(seed);
    this.network = { scheduler: this.scheduler, random, faults: { ...NO_FAULTS }, counts: {} };
    this.world = new World(this.history, this.scheduler, random, (what) => this.count(what));
    this.nodes = Array.from({ length: 2 + randomBelow(random, 2) }, () => this.startNode());
  }

  async run() {
    const { world, history, network } = this;
    await this.finish(this.prepare(this.nodes[0].engine));
    await this.storm();
    await this.recover();
    checkChanges(world);
    await checkPurges(world);
    const switches = history.moments.filter(
      ({ record }, at) => record.serving && record.serving.uuid === history.moments[at - 1]?.record.building?.uuid,
    );
    switches.forEach(() => this.count("switch"));
    return {
      counts: network.counts,
      fingerprint: checksum(Buffer.from(this.trace + [...history.files.keys()].join())),
    };
  }

  private async prepare(engine: Engine) {
    const { world } = this;
    world.hasDrops = world.random() < 0.25;
    await engine.objects.buckets.create(bucket, { objectLock: world.random() < 0.5 });
    await this.history.observe();
    for (const key of KEYS) await put(engine, world, key);
    await setPolicy(engine, world);
  }

  private async storm() {
    const { nodes, scheduler } = this;
    const { random, faults } = this.network;
    const rate = (most: number) => (random() < 0.3 ? 0 : random() * most);
    faults.throttle = rate(0.005);
    faults.lostReply = rate(0.008);
    faults.lateArrival = rate(0.006);
    faults.stall = rate(0.006);
    faults.stallMs = random() < 0.5 ? 3000 : 40_000;
    this.outageRate = rate(0.05);
    const [crashRate, gapMs] = [rate(0.05), 200 + random() * 1500];
    let started = 0;
    const next = () => {
      const at = randomBelow(random, nodes.length);
      if (random() < crashRate) this.crash(at);
      else void this.operate(nodes[at]);
      if (++started < OPERATIONS) scheduler.after(random() < 0.01 ? 15_000 : random() ** 2 * gapMs, next);
    };
    next();
    await this.runUntil(() => started === OPERATIONS && nodes.every((node) => node.pending === 0));
    Object.assign(faults, NO_FAULTS);
    this.outageRate = 0;
  }

  private async recover() {
    const { world, nodes, history } = this;
    const { engine } = nodes[0];
    await this.finish(this.scheduler.clock(0, () => true).sleep(100_000));
    // Nothing polls the store, so a write that landed after its sender gave up is found by the next request.
    await this.finish(engine.objects.buckets.get(bucket));
    for (const index of INDEXES) {
      await this.finish(queryIndex(engine, world, index));
      world.foreign.get(index)!.clear();
      await this.finish(engine.deleteWhere(nameOf(index), { where: "origin IS NULL" }).catch(unless("not_found")));
    }
    await this.rest();
    await checkDrained(world);

    const { policy } = history.moments.at(-1)!.record;
    if (!policy || world.hasDrops) {
      const fresh = { vectorBucket: nameOf("").bucket, index: "last", model: "small" };
      await this.finish(engine.policies.setEmbeddingPolicy({ bucket, ...(policy ?? fresh) }));
      await this.rest();
    }
    nodes.push(this.startNode());
    for (const node of nodes) await this.finish(checkIndexed(node.engine, world));
    await this.rest();
    await checkNothingLeft(world);
  }

  /** Runs until no node has a timer. */
  private rest() {
    const untilMs = this.scheduler.nowMs + 30 * DAY_MS;
    let events = 0;
    return this.runUntil(() => {
      assert(events++ < MAX_EVENTS_TO_REST && this.scheduler.nowMs < untilMs, "the nodes never come to rest");
      return this.scheduler.isIdle;
    });
  }

  private async runUntil(isDone: () => boolean) {
    await this.scheduler.runUntil(() => this.violations.length > 0 || isDone());
    if (this.violations.length > 0) throw this.violations[0];
  }

  private finish<T>(work: Promise<T>) {
    return this.scheduler.finish(work).finally(() => this.runUntil(() => true));
  }

  private startNode(): Node {
    const { random } = this.network;
    const store = new FaultyStore(this.history, this.network);
    const clock = this.scheduler.clock((random() * 2 - 1) * MAX_SKEW_MS, () => store.alive);
    const embedders = Object.entries(DIMENSIONS).map(([model, dimension]) => {
      const embedder = new StandInEmbedder(model, dimension);
      let downUntilMs = 0;
      embedder.before = async () => {
        await clock.sleep(random() ** 6 * 3000);
        if (random() < this.outageRate) downUntilMs = clock.now() + random() * 10_000;
        if (clock.now() >= downUntilMs) return;
        this.count("model outage");
        throw new SeracError("unavailable", "the model did not answer");
      };
      return embedder;
    });
    const [cache, arenas] = [uncachedObjects(store), new ArenaPool()];
    const segments = new WatchedSegments(cache, arenas, Infinity);
    const onError = (_: string, error: unknown) => this.judge(error);
    const engine = new Engine({
      vectors: { store, runtime: { clock, random }, settings: SETTINGS, arenas, segments },
      optimizer: {
        runner: inlineRunner(jobObjects(store, cache), this.buildArena),
        longBuilds: pLimit(1),
        background: true,
        onError,
      },
      models: standInModels(...embedders),
      extractor: lineExtractor,
    });
    engine.resume().catch((error: unknown) => this.judge(error));
    return { engine, store, pending: 0 };
  }

  private crash(at: number) {
    this.nodes[at].store.alive = false;
    this.nodes[at] = this.startNode();
    this.count("crash");
  }

  private async operate(node: Node) {
    const { name, run, key } = chooseOperation(this.world);
    node.pending++;
    await run(node.engine, this.world, key).then(
      () => this.count(name),
      (error: unknown) => this.judge(error),
    );
    node.pending--;
  }

  /** Faults excuse a refusal. Only stalls, which may outlast the grace periods, excuse finding a file gone. */
  private judge(error: unknown) {
    const isExcused = hasCode(error, "corrupt")
      ? this.network.counts.stall > 0 && /missing/.test(error.message)
      : error instanceof SeracError && ["unavailable", "unknown_outcome", "not_found", "conflict"].includes(error.code);
    if (isExcused) this.count((error as SeracError).code);
    else this.violations.push(error);
  }

  private count(what: string) {
    this.network.counts[what] = (this.network.counts[what] ?? 0) + 1;
    this.trace += `${what}@${this.scheduler.nowMs} `;
  }
}
