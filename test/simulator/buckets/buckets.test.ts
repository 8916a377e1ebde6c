import { afterEach, describe, expect, test, vi } from "vitest";
import { EngineNode } from "../../../src/engine/engine-node.js";
import * as foreignRows from "../../../src/engine/policies/foreign-rows.js";
import * as settling from "../../../src/engine/policies/settle.js";
import { ChunkWriter } from "../../../src/ingest/chunks/chunk-writer.js";
import { ObjectStore } from "../../../src/objects/object-store.js";
import * as queue from "../../../src/objects/work-queue.js";
import { VectorIndex } from "../../../src/vectors/vector-index.js";
import { runUntilSeen } from "../coverage.js";
import { simulateBuckets } from "./simulation.js";

afterEach(() => vi.restoreAllMocks());

const MUST_OCCUR = [
  ...["put", "multipart", "copy", "delete", "delete a version", "retag", "purge", "retry", "set the policy"],
  ...["switch", "foreign row", "source in a query", "crash", "lostReply", "lateArrival", "stall", "model outage"],
];

test("nodes under faults keep a bucket's index in step with its objects, and a seed replays exactly", async () => {
  const runs = await runUntilSeen(MUST_OCCUR, (seed) => simulateBuckets(seed));
  expect(await simulateBuckets(2)).toEqual(runs[1]);
});

const WRONG_CHUNKS = /older state|called indexed|fresh build/;

/** How to break a guard, what the simulator must then say, and the seed from which to search. */
const GUARDS: Record<string, [() => void, RegExp, number]> = {
  "chunks are written with no fence": [
    () => {
      const { replace } = ChunkWriter.prototype;
      vi.spyOn(ChunkWriter.prototype, "replace").mockImplementation(function (name, rows) {
        return replace.call(this, name, rows);
      });
    },
    WRONG_CHUNKS,
    1,
  ],
  "no later entry upsets a write of chunks": [
    () => {
      const { edit } = VectorIndex.prototype;
      vi.spyOn(VectorIndex.prototype, "edit").mockImplementation(function (decide) {
        const { clock, random } = this.context.runtime;
        return edit.call(this, async (view) => {
          const decided = await decide(view);
          // The guard matters only to a write that is held up after its fence, which is otherwise rare.
          await clock.sleep(random() ** 8 * 4000);
          return { ...decided, isUpsetBy: () => false };
        });
      });
    },
    /older state|called indexed|fresh build|whole version/,
    1,
  ],
  "a job settles a ticket that is not its own": [
    () => {
      const { settle } = settling;
      vi.spyOn(settling, "settle").mockImplementation(async (transaction, assignment, outcome) => {
        const work = await queue.readWork(transaction, assignment.key);
        return settle(transaction, work?.ticket ? { ...assignment, work } : assignment, outcome);
      });
    },
    WRONG_CHUNKS,
    1,
  ],
  "a rebuild ignores foreign rows": [
    () => {
      vi.spyOn(foreignRows, "checkOwnRowsOnly").mockResolvedValue();
      vi.spyOn(foreignRows, "refuseForeignRows").mockResolvedValue(() => false);
    },
    /foreign row \w+ is lost/,
    15,
  ],
  "a switch does not wait for the backfill's objects": [
    () => {
      const { issueTicket } = queue;
      vi.spyOn(queue, "issueTicket").mockImplementation((transaction, key, lane, work) =>
        issueTicket(transaction, key, lane, { ...work, isOwed: false }),
      );
    },
    /called indexed/,
    1,
  ],
  "a purge leaves the bodies": [
    () => vi.spyOn(ObjectStore.prototype, "eraseBodies").mockResolvedValue(),
    /purged text is left in objects/,
    3,
  ],
  "a purge leaves the index's files": [
    () => vi.spyOn(EngineNode.prototype, "erase").mockResolvedValue({ removedTags: [] }),
    /purged text is left in vectors/,
    3,
  ],
};

describe("the bucket simulator notices when", () => {
  test.each(Object.entries(GUARDS))("%s", async (_, [breakGuard, complaint, first]) => {
    breakGuard();
    const search = async () => {
      for (let seed = first; seed < first + 20; seed++) await simulateBuckets(seed);
    };
    await expect(search()).rejects.toThrow(complaint);
  });
});
