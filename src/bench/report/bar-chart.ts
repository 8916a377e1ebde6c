import * as Plot from "@observablehq/plot";
import { textWidth, wrap } from "./chart-text.js";
import { asSpread, cellText, formatNumber } from "./format.js";
import { canShow, draw, type Drawing, fitAxis } from "./plot.js";
import type { BarChart, Spread } from "./report.js";
import { hasContenders, type SeriesStyle, stylesOf } from "./series-style.js";

const LINE = 16;
const BAR = 14;
const GAP = 10;
const AXIS_HEIGHT = 40;

interface Bar extends Spread {
  /** In pixels from the top. */
  readonly y: number;
  readonly style: SeriesStyle;
  readonly title: string;
}

/** The bars lie flat under their category's name, so that long names fit on a phone. Undefined if there are none. */
export function drawBars(chart: BarChart, styles: readonly SeriesStyle[], width: number): Drawing | undefined {
  const { bars, captions, bottom } = layOut(chart, styles, width);
  const shown = bars.filter(({ median }) => canShow(chart.value, median));
  if (bars.length === 0) return undefined;
  const marginRight = 12 + Math.max(...bars.map(({ median }) => textWidth(formatNumber(median))));
  const isLog = chart.value.scale === "log";
  // On a log axis, the shortest bar needs room on its left.
  const ends = shown.flatMap(({ median, high }) => [isLog ? median / 1.5 : 0, high]);
  const { scale, marks, start } = fitAxis("x", chart.value, ends, width - 140);
  const onAxis = (value: number): number => Math.max(start, value);
  return draw({
    width,
    height: bottom + AXIS_HEIGHT,
    marginTop: 0,
    marginBottom: AXIS_HEIGHT,
    marginLeft: 14,
    marginRight,
    x: scale,
    y: { type: "identity", axis: null },
    color: { type: "identity" },
    opacity: { type: "identity" },
    marks: [
      marks,
      Plot.text(captions, { y: "y", text: "text", frameAnchor: "left", stroke: "var(--paper)", fill: "currentColor" }),
      Plot.rect(shown, {
        x1: () => start,
        x2: "median",
        y1: ({ y }: Bar) => y - BAR / 2,
        y2: ({ y }: Bar) => y + BAR / 2,
        fill: ({ style }: Bar) => style.colour,
        fillOpacity: ({ style }: Bar) => style.shade,
        title: "title",
      }),
      Plot.ruleY(shown, { y: "y", x1: ({ low }: Bar) => onAxis(low), x2: "high", strokeWidth: 1.5 }),
      Plot.text(bars, {
        x: ({ high }: Bar) => onAxis(high),
        y: "y",
        text: ({ median }: Bar) => formatNumber(median),
        textAnchor: "start",
        dx: 5,
      }),
    ],
  });
}

function layOut(
  { categories, series }: BarChart,
  styles: readonly SeriesStyle[],
  width: number,
): { bars: Bar[]; captions: { y: number; text: string }[]; bottom: number } {
  const bars: Bar[] = [];
  const captions = [];
  // With one series, the categories are what is compared, and may be the contenders.
  const byCategory = series.length === 1 && hasContenders(categories) ? stylesOf(categories) : undefined;
  let top = 0;
  for (const [at, category] of categories.entries()) {
    const measured = series.flatMap(({ name, values }, i) => {
      const value = values[at] ?? null;
      if (value === null || !Number.isFinite(asSpread(value).median)) return [];
      return { ...asSpread(value), style: byCategory?.[at] ?? styles[i]!, title: `${name}: ${cellText(value)}` };
    });
    for (const text of wrap(measured.length > 0 ? category : `${category}: not measured`, width - 20))
      captions.push({ y: (top += LINE) - LINE / 2, text });
    for (const bar of measured) bars.push({ ...bar, y: (top += BAR + 2) - BAR / 2 });
    top += GAP;
  }
  return { bars, captions, bottom: top };
}
