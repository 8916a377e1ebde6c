import { KIB } from "../../base/bytes.js";
import { newId } from "../../base/ids.js";
import type { LogContext } from "../log/follower.js";
import { advanceTrim, advanceWatermark, slotOf } from "../log/log-state.js";
import { deleteUnder } from "../store.js";
import { mergeLayers } from "./layer.js";
import { type LedgerFollower, type LedgerKeys, logPrefixOf } from "./ledger-follower.js";
import { DELETED, type Line } from "./lines.js";
import { type RunRef, writeRun } from "./run.js";

/** Each run is at least this many times the size of all newer ones, so their number grows with the logarithm. */
const GROWTH = 2;
const SMALL_RUN_BYTES = 256 * KIB;
/** Scans pass over tombstones, which only a merge of all the runs removes. It comes when they are this share of the lines. */
const TOMBSTONE_SHARE = 1 / 8;

const runsPrefixOf = ({ dataPrefix }: LedgerKeys): string => `${dataPrefix}runs/`;

/** Moves the log into a run, together with the newest runs or with all. False if another node did so first. */
export async function compact(
  { store, runtime }: LogContext,
  keys: LedgerKeys,
  follower: LedgerFollower,
  reach: "newest" | "all",
): Promise<boolean> {
  const { state } = follower;
  const { generation, runs } = state.root;
  const entryIds = follower.entries.map(({ id }) => id);
  const count = reach === "all" ? runs.length : countToMerge(runs, follower.bytes);
  const lines = mergeLayers([state.recent, ...state.runs.slice(0, count)], "");
  const key = `${runsPrefixOf(keys)}${generation}-${newId(runtime)}.run`;
  let run: RunRef;
  try {
    run = await writeRun(store, key, count === runs.length ? withoutDeleted(lines) : lines);
  } catch (error) {
    if (await follower.isOvertaken(error, state)) return false;
    throw error;
  }
  const { changed, latest } = await follower.pointer.update((base) =>
    base?.value.generation === generation
      ? {
          log: advanceWatermark(base.value.log, state.slot, entryIds),
          runs: [run, ...runs.slice(count)],
          generation: generation + 1,
        }
      : undefined,
  );
  follower.adopt(latest);
  if (!changed) await store.delete(key);
  return changed;
}

/** Trims the log, and deletes the runs that were replaced or can no longer be committed. */
export async function cleanUp(context: LogContext, keys: LedgerKeys, follower: LedgerFollower): Promise<void> {
  const { store, runtime, settings } = context;
  const { latest } = await follower.pointer.update(
    (base) => base && { ...base.value, log: advanceTrim(base.value.log, runtime.clock.now(), settings.logGraceMs) },
  );
  follower.adopt(latest);
  const { log, runs, generation } = follower.root;
  await deleteUnder(store, keys.dataPrefix, (key) =>
    key.startsWith(logPrefixOf(keys))
      ? slotOf(key) <= log.trimmedThrough
      : Number.parseInt(key.slice(runsPrefixOf(keys).length), 10) < generation && !runs.some((run) => run.key === key),
  );
}

function countToMerge(runs: readonly RunRef[], newBytes: number): number {
  const total = (of: "tombstones" | "lineCount"): number => runs.reduce((sum, run) => sum + run[of], 0);
  if (total("tombstones") > total("lineCount") * TOMBSTONE_SHARE) return runs.length;
  let bytes = newBytes;
  let count = 0;
  for (const { size } of runs) {
    if (size >= Math.max(SMALL_RUN_BYTES, bytes * GROWTH)) break;
    bytes += size;
    count++;
  }
  return count;
}

async function* withoutDeleted(lines: AsyncIterable<Line>): AsyncGenerator<Line> {
  for await (const line of lines) if (line[1] !== DELETED) yield line;
}
