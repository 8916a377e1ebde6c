import { PEER, SERAC, SERAC_SERIES } from "../contenders/names.js";
import type { Measurements } from "../measure.js";
import { TARGET_RECALLS } from "../sweep.js";
import type { SpeedAtRecall } from "./speed-at-recall.js";
import { type Verdict, verdict } from "./verdict.js";

const [RECALL] = TARGET_RECALLS;
const MAX_RAM_TIER_SHARE = 0.1;

export function judge(
  { contenders, points }: Measurements,
  speeds: readonly SpeedAtRecall[],
  rawBytes: number,
): Verdict[] {
  const [serac, peer] = [SERAC, PEER].map((name) => contenders.find((each) => each.name === name)!);
  const planned = speeds.find(({ series, target }) => series === SERAC_SERIES.planned && target === RECALL);
  const recalls = Object.values(SERAC_SERIES).map((series) =>
    verdict(
      `${series}: recall at the default effort is ${RECALL} or more`,
      points.find((point) => point.series === series && point.value === 1)?.recall,
      (recall) => recall >= RECALL,
    ),
  );
  return [
    ...recalls,
    verdict(
      `Queries per second at recall ${RECALL}, over those of ${PEER}, is 1 or more`,
      planned?.ratioToPeer?.median,
      (ratio) => ratio >= 1,
    ),
    verdict(
      `The RAM tier, over the raw vectors, is under ${MAX_RAM_TIER_SHARE}`,
      serac!.memory.ramTierBytes! / rawBytes,
      (share) => share < MAX_RAM_TIER_SHARE,
    ),
    verdict(
      `The build's wall time, over that of ${PEER}, is 1 or less`,
      serac!.build.wallMs / peer!.build.wallMs,
      (ratio) => ratio <= 1,
    ),
  ];
}
