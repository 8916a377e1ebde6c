import { afterEach, describe, expect, test, vi } from "vitest";
import { hasCode, SeracError } from "../../../src/base/errors.js";
import { Catalog } from "../../../src/tables/catalog/catalog.js";
import { ReachableFiles } from "../../../src/tables/maintenance/reachable-files.js";
import { PendingRewrite } from "../../../src/tables/maintenance/reconcile.js";
import { runUntilSeen } from "../coverage.js";
import { simulateTables } from "./simulation.js";
import { OPERATIONS } from "./workload.js";

afterEach(() => vi.restoreAllMocks());

const MUST_OCCUR = [
  ...Object.keys(OPERATIONS),
  "crash",
  "outage",
  "unknown_outcome",
  "lostReply",
  "lateArrival",
  "stall",
];

test("nodes under faults lose no row of a table and delete no file that it needs, and a seed replays exactly", async () => {
  const runs = await runUntilSeen(MUST_OCCUR, (seed) => simulateTables(seed));
  expect(await simulateTables(2)).toEqual(runs[1]);
});

/** How to break a guard, what the simulator must then say, and the seed from which to search. */
const GUARDS: Record<string, [() => void, RegExp, number]> = {
  "a compaction overlooks the deletes that came meanwhile": [
    () => {
      const { swapOn } = PendingRewrite.prototype;
      vi.spyOn(PendingRewrite.prototype, "swapOn").mockImplementation(function (place, head) {
        const unchanged = this["group"].inputs.filter(({ path }) => head.has(path));
        return swapOn.call(this, place, new Map(unchanged.map((input) => [input.path, input])));
      });
    },
    /maintenance changed the rows/,
    1,
  ],
  "a commit whose outcome is unknown is called refused": [
    () => {
      const { commit } = Catalog.prototype;
      vi.spyOn(Catalog.prototype, "commit").mockImplementation(function (...request) {
        return commit.apply(this, request).catch((error: unknown) => {
          throw hasCode(error, "unknown_outcome") ? new SeracError("unavailable", "try again") : error;
        });
      });
    },
    /is missing|no write explains|deleted while/,
    1,
  ],
  "cleanup forgets the snapshots that wait out their grace period": [
    () => vi.spyOn(ReachableFiles.prototype, "addRetired").mockResolvedValue(),
    /deleted while it was needed/,
    1,
  ],
};

describe("the table simulator notices when", () => {
  test.each(Object.entries(GUARDS))("%s", async (_, [breakGuard, complaint, first]) => {
    breakGuard();
    const search = async () => {
      for (let seed = first; seed < first + 20; seed++) await simulateTables(seed);
    };
    await expect(search()).rejects.toThrow(complaint);
  });
});
