import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { type Random, randomBelow, seededRandom } from "../../src/base/random.js";
import type { Serac } from "../../src/client/index.js";
import type { Node } from "./nodes.js";
import type { Subject } from "./subjects.js";
import { Writer } from "./writer.js";

const POLL_MS = 2;
const PAUSE_AFTER_FAILURE_MS = 50;
const EXCUSED_CODES = ["unavailable", "unknown_outcome"];

/** Writers that send each batch to any node, and at once read it from another. */
export class Load {
  readonly writers: Writer[];
  /** The messages of the requests that failed on a harmed node. */
  readonly excused = new Set<string>();
  private readonly failures: unknown[] = [];
  private readonly random: Random;
  private loops: Promise<void>[] = [];
  private isRunning = false;

  /** A writer for each of `subjects`, which may repeat. The test may change `nodes` at any time. */
  constructor(
    readonly nodes: Node[],
    subjects: Subject[],
    seed = 1,
  ) {
    this.writers = subjects.map((subject, id) => new Writer(subject, id, seed));
    this.random = seededRandom(seed);
    onTestFinished(() => void (this.isRunning = false));
  }

  get subjects() {
    return [...new Set(this.writers.map(({ subject }) => subject))];
  }

  get counts() {
    const sums: Record<string, number> = {};
    for (const { counts } of this.writers)
      for (const [name, count] of Object.entries(counts)) sums[name] = (sums[name] ?? 0) + count;
    return sums;
  }

  async create() {
    for (const subject of this.subjects) await subject.create(this.nodes[0].serac);
    return this;
  }

  start() {
    this.isRunning = true;
    for (const writer of this.writers) {
      this.repeat(async (at) => {
        await this.ask(at, (serac) => writer.writeNext(serac));
        await this.ask(at + 1, (serac) => writer.checkLast(serac));
      });
    }
  }

  /** Adds flushes, merges and compactions, until the load stops. */
  maintain(pauseMs = 0) {
    for (const subject of this.subjects) this.repeat((at) => this.ask(at, subject.maintain).then(() => delay(pauseMs)));
  }

  async until(isMet: () => boolean | Promise<boolean>) {
    while (this.failures.length === 0 && !(await isMet())) await delay(POLL_MS);
    this.checkNoFailure();
  }

  /** Until each writer has this many more batches acknowledged. */
  untilProgress(batches: number) {
    const goals = this.writers.map(({ counts }) => counts.acknowledged + batches);
    return this.until(() => this.writers.every(({ counts }, i) => counts.acknowledged >= goals[i]));
  }

  async stop() {
    this.isRunning = false;
    await Promise.all(this.loops.splice(0));
    this.checkNoFailure();
  }

  /** Once stopped: every node must show all that was acknowledged, and nothing else. */
  async checkWhole(when: string) {
    for (const writer of this.writers) await writer.settle(this.nodes[0].serac);
    for (const subject of this.subjects) {
      const expected = new Map(this.writers.flatMap((each) => (each.subject === subject ? [...each.expected] : [])));
      for (const { serac } of this.nodes) {
        const stored = await subject.readAll(serac);
        const differences = [...new Set([...expected.keys(), ...stored.keys()])]
          .filter((key) => stored.get(key) !== expected.get(key))
          .map((key) => ({ key, stored: stored.get(key), expected: expected.get(key) }));
        expect(differences.slice(0, 5), `${differences.length} of the ${subject.name} differ ${when}`).toEqual([]);
        await subject.checkDerived?.(serac, expected);
      }
    }
  }

  private repeat(step: (at: number) => Promise<unknown>) {
    const loop = async () => {
      while (this.isRunning && this.failures.length === 0) await step(randomBelow(this.random, this.nodes.length));
    };
    this.loops.push(loop());
  }

  private async ask(at: number, request: (serac: Serac) => Promise<unknown>) {
    const node = this.nodes[at % this.nodes.length];
    try {
      await request(node.serac);
    } catch (error) {
      // A fault of Serac's own reaches the client as an unknown outcome too.
      const isExcused = node.isHarmed && EXCUSED_CODES.includes(error.code) && !/unexpectedly/.test(error.message);
      if (isExcused) this.excused.add(error.message);
      else this.failures.push(new Error(`${error.message}\n${node.output().slice(-3000)}`, { cause: error }));
      await delay(PAUSE_AFTER_FAILURE_MS);
    }
  }

  private checkNoFailure() {
    if (this.failures.length > 0) throw this.failures[0];
  }
}
