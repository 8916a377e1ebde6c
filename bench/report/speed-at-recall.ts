import { PEER } from "../contenders/names.js";
import { type Spread, spreadOf } from "../statistics.js";
import { type Point, TARGET_RECALLS } from "../sweep.js";

export interface SpeedAtRecall {
  readonly series: string;
  readonly target: number;
  /** Above the target if the series' fastest setting already is. Nothing is extrapolated. */
  readonly recall: number;
  readonly qps: Spread;
  /** Taken within each pass. Missing if the peer does not reach the target. */
  readonly ratioToPeer?: Spread;
}

/** Leaves out a series that does not reach a target. */
export function speedsAtRecall(points: readonly Point[]): SpeedAtRecall[] {
  const names = [...new Set(points.map((point) => point.series))];
  return TARGET_RECALLS.flatMap((target) => {
    const peer = interpolate(points, PEER, target);
    return names.flatMap((series) => {
      const own = interpolate(points, series, target);
      if (!own) return [];
      const ratioToPeer = peer && spreadOf(own.qpsByPass.map((qps, pass) => qps / peer.qpsByPass[pass]!));
      return { series, target, recall: own.recall, qps: spreadOf(own.qpsByPass), ratioToPeer };
    });
  });
}

/** Linear in time per query: what sharing the queries between the settings on either side of the target would give. */
function interpolate(
  points: readonly Point[],
  series: string,
  target: number,
): Pick<Point, "recall" | "qpsByPass"> | undefined {
  const curve = points.filter((point) => point.series === series);
  const first = curve.findIndex(({ recall }) => recall >= target);
  const [below, above] = [curve[first - 1], curve[first]];
  if (!below || !above) return above;
  const share = (target - below.recall) / (above.recall - below.recall);
  const qpsByPass = above.qpsByPass.map((qps, pass) => 1 / (share / qps + (1 - share) / below.qpsByPass[pass]!));
  return { recall: target, qpsByPass };
}
