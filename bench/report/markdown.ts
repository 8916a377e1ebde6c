import { PEER, SERAC } from "../contenders/names.js";
import { type Point, TARGET_RECALLS } from "../sweep.js";
import { mebibytes, percent, ratio, spread, table, whole } from "./format.js";
import type { Report } from "./report.js";
import { listVerdicts } from "./verdict.js";

export function toMarkdown(report: Report): string {
  return [heading, curves, speeds, builds, memory, targets].flatMap((section) => section(report)).join("\n\n");
}

function heading({ dataset, peerVersion, topK, passes }: Report): string[] {
  return [
    `# Search on ${dataset.name}: ${whole(dataset.rows)} x ${dataset.dimension}, Euclidean, recall@${topK}`,
    `${SERAC} is the whole engine on a local folder, with consistent reads. Its vectors and graph are read from the ` +
      `page cache, so these are not speeds from disk. ${PEER} ${peerVersion} holds everything in RAM (M 16, ` +
      `efConstruction 200).`,
    `Searches are warm, one query a call, on one thread, one process at a time. Rates are medians of ${passes} ` +
      `interleaved passes over ${whole(dataset.queries)} queries, with the lowest and the highest in brackets.`,
  ];
}

function curves({ points, dataset }: Report): string[] {
  const plansOf = ({ plans }: Point): string =>
    Object.entries(plans)
      .map(([plan, count]) => (count === dataset.queries ? plan : `${plan} ${percent(count / dataset.queries)}`))
      .join(", ");
  const rows = points.map((point) => [
    point.series,
    `${point.knob} ${point.value}`,
    point.recall.toFixed(4),
    spread(point.qps, whole),
    ...[point.p50Ms, point.p99Ms, point.cpuMsPerQuery].map((ms) => whole(1000 * ms)),
    plansOf(point),
  ]);
  return [
    "## Recall against speed",
    table(["Series", "Setting", "Recall", "Queries/s", "p50 µs", "p99 µs", "CPU µs", "Plan"], rows),
  ];
}

function speeds(report: Report): string[] {
  const names = [...new Set(report.points.map((point) => point.series))];
  const rows = TARGET_RECALLS.flatMap((target) =>
    names.map((series) => {
      const speed = report.speeds.find((each) => each.series === series && each.target === target);
      if (!speed) return [series, String(target), "not reached", ""];
      return [
        series,
        speed.recall > target ? `${target} (its fastest has ${speed.recall.toFixed(4)})` : String(target),
        spread(speed.qps, whole),
        speed.ratioToPeer && series !== PEER ? spread(speed.ratioToPeer, ratio) : "",
      ];
    }),
  );
  return [
    "## Speed at equal recall",
    table(["Series", "Recall", "Queries/s", `Over ${PEER}`], rows),
    "Interpolated between the settings on either side of the recall.",
  ];
}

function builds({ contenders }: Report): string[] {
  const peer = contenders.find(({ name }) => name === PEER)!.build;
  const rows = contenders.map(({ name, build }) => [
    name,
    ...(["wallMs", "cpuMs"] as const).flatMap((time) => [
      (build[time] / 1000).toFixed(1),
      name === PEER ? "" : ratio(build[time] / peer[time]),
    ]),
    mebibytes(build.peakBytes),
  ]);
  return [
    "## Build",
    table(["", "Wall s", `Over ${PEER}`, "CPU s", `Over ${PEER}`, "Peak resident MiB"], rows),
    `One build each. ${SERAC}: from the first durable put to the end of \`optimize\`, with worker threads. ` +
      `${PEER}: the inserts alone, on one thread, without saving.`,
  ];
}

function memory({ contenders, dataset }: Report): string[] {
  const rows = contenders.map(({ name, memory: { residentBytes, emptyBytes, ramTierBytes } }) => [
    name,
    mebibytes(residentBytes),
    mebibytes(residentBytes - emptyBytes),
    ...(ramTierBytes === undefined ? ["", ""] : [mebibytes(ramTierBytes), percent(ramTierBytes / dataset.rawBytes)]),
  ]);
  return [
    "## Memory while serving",
    table(["", "Resident MiB", "Less the empty process", "RAM tier MiB", "Of the raw vectors"], rows),
    "Each in a fresh process that opened the built index, after all its searches. The page cache is not counted. " +
      `The empty process is Node with the TypeScript loader. The raw vectors take ${mebibytes(dataset.rawBytes)} MiB.`,
  ];
}

function targets({ verdicts, dataset }: Report): string[] {
  const caveat = `The targets are set for all ${whole(dataset.rowsAvailable)} rows; this run had ${whole(dataset.rows)}.`;
  return [...listVerdicts(verdicts), ...(dataset.rows < dataset.rowsAvailable ? [caveat] : [])];
}
