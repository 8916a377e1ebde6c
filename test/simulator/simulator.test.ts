import { afterEach, describe, expect, test, vi } from "vitest";
import { MemoryStore } from "../../src/storage/memory-store.js";
import * as table from "../../src/tables/table.js";
import { History } from "../../src/vectors/history/history.js";
import { IndexView } from "../../src/vectors/index-view.js";
import { LogFollower } from "../../src/vectors/log/log-follower.js";
import { LogWriter } from "../../src/vectors/log/log-writer.js";
import * as commit from "../../src/vectors/maintenance/commit.js";
import { KeyTable } from "../../src/vectors/segment/key-table.js";
import { LiveRows } from "../../src/vectors/segment/live-rows.js";
import { FaultyStore } from "./faulty-store.js";
import { simulate } from "./simulation.js";

afterEach(() => vi.restoreAllMocks());

const LEAST_SEEDS = 11;
const MUST_OCCUR = [
  ...["put", "delete", "update", "deleteWhere", "replace", "edit that changed rows", "tag", "untag"],
  ...["query", "keywords", "scan", "count", "middle page", "last page", "expired cursor"],
  ...["answer as of a tag", "answer as of a time or an id", "expired snapshot"],
  ...["erase of some rows", "erase that removed a tag"],
  ...["declared schema", "no schema", "flush", "optimize", "drop", "crash", "lostReply", "lateArrival", "stall"],
];

test("two nodes under faults lose no write and give no wrong answer", async () => {
  const totals: Record<string, number> = {};
  // Any change to a node's requests reshuffles what a seed does, so it goes on until the rare cases have come up.
  const isCovered = () => MUST_OCCUR.every((what) => totals[what] > 1);
  for (let seed = 1; seed <= LEAST_SEEDS || (seed <= 40 && !isCovered()); seed++) {
    for (const [what, times] of Object.entries((await simulate(seed)).counts))
      totals[what] = (totals[what] ?? 0) + times;
  }
  for (const what of MUST_OCCUR) expect(totals[what], what).toBeGreaterThan(1);
});

test("a seed replays exactly", async () => {
  const first = await simulate(101);
  expect(await simulate(101)).toEqual(first);
  expect((await simulate(102)).fingerprint).not.toBe(first.fingerprint);
});

const WRONG_ANSWER = /never right|row count differs|no edit makes|miscounted/;

/** How to break a guard, what the simulator must then say, and for a rare fault the seed from which to search. */
const GUARDS: Record<string, [() => void, RegExp, number?]> = {
  "the store ignores If-Match": [
    () => {
      const { putIf } = MemoryStore.prototype;
      vi.spyOn(MemoryStore.prototype, "putIf").mockImplementation(async function (key, bytes, condition) {
        return putIf.call(
          this,
          key,
          bytes,
          "ifMatch" in condition ? { ifMatch: (await this.get(key))!.etag } : condition,
        );
      });
    },
    /never right|not in the store|is missing|invariant|not live|is kept|too soon|moved or lost/,
  ],
  "a write whose reply was lost is taken as refused": [
    () => {
      const { putIf } = FaultyStore.prototype;
      vi.spyOn(FaultyStore.prototype, "putIf").mockImplementation(async function (key, ...rest) {
        const result = await putIf.call(this, key, ...rest);
        return result.outcome === "unknown" && key.endsWith(".log") ? { outcome: "refused" } : result;
      });
    },
    /applied twice|was applied, and its caller heard|miscounted/,
  ],
  "a slot is trusted although it may be trimmed": [
    () => vi.spyOn(LogFollower.prototype, "vouchesFor").mockResolvedValue(true),
    /acknowledged and is not in the log|never right/,
  ],
  "the memtable does not hide older rows": [
    () => {
      const { applyMemtable } = LiveRows.prototype;
      vi.spyOn(LiveRows.prototype, "applyMemtable").mockImplementation(function (memtable, keys) {
        return applyMemtable.call(this, memtable, Object.create(keys, { find: { value: () => -1 } }));
      });
    },
    WRONG_ANSWER,
  ],
  "a merge ignores deletes that were flushed while it ran": [
    () => {
      const { deleteRows } = commit.TableChange.prototype;
      vi.spyOn(commit.TableChange.prototype, "deleteRows").mockImplementation(async function (segment, rows) {
        const isNew = !this.index.root.segments.some(({ id }) => id === segment.id);
        return isNew ? segment : deleteRows.call(this, segment, rows);
      });
    },
    // A deleted row that came back is also one that an erase leaves.
    new RegExp(`${WRONG_ANSWER.source}|is left in .* after an erase`),
  ],
  "a commit ignores cleanup's cutoff": [
    () => vi.spyOn(commit, "mayBeCleanedUp").mockReturnValue(false),
    /which is not in the store/,
  ],
  "a drop does not seal the log": [
    () => {
      const { append } = LogWriter.prototype;
      vi.spyOn(LogWriter.prototype, "append").mockImplementation(async function (changes, kind) {
        if (kind !== "seal") await append.call(this, changes, kind);
      });
    },
    /acknowledged and is not in the log|never right/,
  ],
  "an edit is written after its state has moved on": [
    () => {
      const { transact } = LogWriter.prototype;
      vi.spyOn(LogWriter.prototype, "transact").mockImplementation(function (decide) {
        return transact.call(this, async () => ({ ...(await decide()), isUpsetBy: () => false }));
      });
    },
    /no edit makes this entry/,
  ],
  "a past state is read from a trimmed log": [
    () => {
      const { hold } = History.prototype;
      vi.spyOn(History.prototype, "hold").mockImplementation(function (this: History, point, take) {
        const follower: LogFollower = Reflect.get(this, "follower");
        const blind = new Proxy(follower, {
          get(target, name) {
            if (name === "root") return { ...target.root, log: { ...target.root.log, trimmedThrough: 0 } };
            return Reflect.get(target, name).bind(target);
          },
        });
        return hold.call(Object.create(this, { follower: { value: blind } }), point, take);
      });
    },
    /\.log" is missing|never right/,
  ],
  "cleanup deletes a tagged snapshot's files": [
    () => {
      const { reachableKeys } = table;
      vi.spyOn(table, "reachableKeys").mockImplementation((context, { key, metadata }) => {
        const isLogged = (id: bigint) => metadata["snapshot-log"].some((entry) => entry["snapshot-id"] === id);
        const snapshots = metadata.snapshots.filter((snapshot) => isLogged(snapshot["snapshot-id"]));
        return reachableKeys(context, { key, metadata: { ...metadata, snapshots } });
      });
    },
    /tag \w+ names .*, which is not in the store/,
  ],
  "an erase rewrites no segment": [
    () => vi.spyOn(KeyTable.prototype, "rowsUnder").mockReturnValue(new Uint32Array()),
    /is left in .* after an erase/,
  ],
  "an erase does not fence off earlier builds": [
    () => {
      const { changeRoot } = commit;
      vi.spyOn(commit, "changeRoot").mockImplementation((index, change) =>
        changeRoot(index, async (...attempt) => {
          const root = await change(...attempt);
          return root?.erasure ? { ...root, erasure: { ...root.erasure, fences: 0 } } : root;
        }),
      );
    },
    /which is not in the store|is left in .* after an erase/,
    14,
  ],
  "a view is never released": [() => vi.spyOn(IndexView.prototype, "release").mockReturnValue(), /left over/],
};

describe("the simulator notices when", () => {
  test.each(Object.entries(GUARDS))("%s", async (_, [breakGuard, complaint, first = 1]) => {
    breakGuard();
    let seed = first;
    const search = async () => {
      for (; seed < first + 150; seed++) await simulate(seed);
    };
    await expect(search()).rejects.toThrow(complaint);
    // The complaint counts only if that seed passes with the guard whole. The first test shows so for the first seeds.
    vi.restoreAllMocks();
    if (seed > LEAST_SEEDS) await simulate(seed);
  });
});
