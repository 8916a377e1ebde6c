import { buildSegment } from "./build-segment.js";
import type { WrittenSegment } from "./segment-plan.js";
import type { Team } from "./team.js";
import type { FlushParams, UnpackedLog } from "./unpack-log.js";

export interface FlushResult extends Omit<UnpackedLog, "input"> {
  /** Undefined if the entries leave no row. */
  readonly segment: WrittenSegment | undefined;
}

/** Turns a stretch of the log into a segment. */
export async function flushJob(team: Team, params: FlushParams): Promise<FlushResult> {
  const { input, ...result } = await team.run("unpackLog", params);
  const built = input && (await buildSegment(team, { ...params, columns: result.columns }, input));
  return { ...result, segment: built?.segment };
}
