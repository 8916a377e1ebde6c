import { MIB } from "../../base/bytes.js";
import { SeracError } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import { backOff } from "../../base/runtime.js";
import type { LogContext } from "../log/follower.js";
import { encodeFrame } from "../log/frame.js";
import type { LedgerFollower, LedgerState } from "./ledger-follower.js";
import { formatLine, type Line } from "./lines.js";
import { RecentChanges } from "./recent-changes.js";
import type { Transaction } from "./records.js";
import { LedgerView } from "./view.js";

interface Waiting {
  /** Resolves to a function that gives the caller its result. */
  decide(transaction: Transaction): Promise<() => void>;
  reject(error: unknown): void;
}

/** What some transactions made of one state. It stands only if that state is still the latest. */
interface Decision {
  readonly lines: readonly Line[];
  /** One for each of the first transactions in the queue. */
  readonly answers: readonly (() => void)[];
}

const MAX_QUEUED = 10_000;
const MAX_GROUP = 256;
const MAX_GROUP_BYTES = 8 * MIB;
const MAX_ATTEMPTS = 64;

/** Runs transactions one after another, and commits those that waited together in one entry. */
export class LedgerWriter {
  private readonly queue: Waiting[] = [];
  private draining: Promise<void> | undefined;

  constructor(
    private readonly context: LogContext,
    private readonly follower: LedgerFollower,
  ) {}

  transact<T>(decide: (transaction: Transaction) => Promise<T> | T): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.queue.length >= MAX_QUEUED)
        throw new SeracError("unavailable", "writes are arriving faster than the store takes them; try again");
      this.queue.push({
        async decide(transaction) {
          const result = await decide(transaction);
          return () => resolve(result);
        },
        reject,
      });
      this.draining ??= this.drain();
    });
  }

  /** Resolves when nothing is queued. */
  async settled(): Promise<void> {
    await this.draining;
  }

  private async drain(): Promise<void> {
    // Lets the writes of this same turn join the first group.
    await Promise.resolve();
    while (this.queue.length > 0) {
      const group = this.queue.splice(0, MAX_GROUP);
      try {
        const answers = await this.commit(group);
        for (const answer of answers) answer();
      } catch (error) {
        for (const waiting of group) waiting.reject(error);
      }
    }
    this.draining = undefined;
  }

  /** The state at hand is not checked first: winning the next slot proves that it was the latest. */
  private async commit(group: Waiting[]): Promise<Decision["answers"]> {
    const { follower, context } = this;
    for (let attempt = 0, isSynced = false; attempt < MAX_ATTEMPTS; attempt++) {
      // After a long pause the next slot is likely to be trimmed, and a write there ends as "unknown".
      await follower.renewRoot();
      const { state } = follower;
      const decision = await this.decideAll(group, state);
      if (!decision) continue;
      const { lines, answers } = decision;
      this.queue.unshift(...group.splice(answers.length));
      if (lines.length > 0 ? await this.write(state.slot + 1, lines) : isSynced) return answers;
      if (attempt > 1) await backOff(context.runtime, 0);
      await follower.sync();
      isSynced = true;
      if (lines.length === 0 && follower.appliedThrough === state.slot) return answers;
    }
    throw new SeracError("unavailable", "too many nodes are writing to this bucket at once; try again");
  }

  /** Undefined if the state's runs have been replaced. */
  private async decideAll(group: readonly Waiting[], state: LedgerState): Promise<Decision | undefined> {
    const { recent, runs } = state;
    // A rehearsal fetches the blocks that they need side by side, where the run in earnest would wait for each in turn.
    if (group.length > 1 && runs.length > 0 && !this.context.store.localPath)
      await Promise.allSettled(group.map((waiting) => waiting.decide(new LedgerView([recent], runs))));

    const earlier = new RecentChanges();
    const written = new Map<string, string>();
    const answers: (() => void)[] = [];
    let bytes = 0;
    for (const waiting of group) {
      const view = new LedgerView([earlier.at(0), recent], runs);
      try {
        answers.push(await waiting.decide(view));
      } catch (error) {
        if (await this.follower.isOvertaken(error, state)) return undefined;
        answers.push(() => waiting.reject(error));
        continue;
      }
      for (const [key, json] of view.written) {
        earlier.set(0, [key, json]);
        written.set(key, json);
        bytes += key.length + json.length;
      }
      if (bytes >= MAX_GROUP_BYTES) break;
    }
    return { lines: [...written], answers };
  }

  private async write(slot: number, lines: readonly Line[]): Promise<boolean> {
    const { follower } = this;
    await follower.create();
    if (follower.appliedThrough >= slot) return false;
    const id = newId(this.context.runtime);
    const text = lines.map(formatLine).join("");
    const encode = (key: string): Uint8Array =>
      encodeFrame(key, { id, kind: "changes" }, Buffer.byteLength(text), (payload) => payload.write(text));
    if (!(await follower.claim(slot, id, encode))) return false;
    follower.apply(slot, id, lines);
    return true;
  }
}
