import * as Plot from "@observablehq/plot";
import { asSpread, cellText, formatNumber } from "./format.js";
import { canShow, draw, type Drawing, fitAxis } from "./plot.js";
import type { LineChart } from "./report.js";
import type { SeriesStyle } from "./series-style.js";

const MARGINS = { marginTop: 30, marginRight: 18, marginBottom: 40, marginLeft: 44 };

/** Undefined if there is nothing to show. */
export function drawLines(chart: LineChart, styles: readonly SeriesStyle[], width: number): Drawing | undefined {
  const series = chart.series.map(({ name, points }) =>
    points
      .filter(({ x, y }) => y !== null && canShow(chart.x, x) && canShow(chart.y, asSpread(y).median))
      .map(({ x, y, note }) => {
        const { median, low, high } = asSpread(y);
        const title = `${name}${note ? `, ${note}` : ""}: ${cellText(y)} at ${formatNumber(x)}`;
        return { x, median, low: canShow(chart.y, low) ? low : median, high, title };
      })
      .sort((a, b) => a.x - b.x),
  );
  const all = series.flat();
  if (all.length === 0) return undefined;
  const height = Math.round(220 + width / 4);
  const marks = series.map((points, i) => {
    const { colour, symbol, dash, isHollow } = styles[i]!;
    const fill = isHollow ? "var(--paper)" : colour;
    return [
      Plot.areaY(points, { x: "x", y1: "low", y2: "high", fill: colour, fillOpacity: 0.14 }),
      Plot.ruleX(points, { x: "x", y1: "low", y2: "high", stroke: colour, strokeWidth: 1.5, strokeOpacity: 0.6 }),
      Plot.line(points, { x: "x", y: "median", stroke: colour, strokeWidth: 2, strokeDasharray: dash }),
      Plot.dot(points, { x: "x", y: "median", r: 3.5, symbol, stroke: colour, fill, title: "title" }),
    ];
  });
  const xs = all.map(({ x }) => x);
  const ys = all.flatMap(({ low, high }) => [low, high]);
  const [x, y] = [fitAxis("x", chart.x, xs, width - 140), fitAxis("y", chart.y, ys, height)];
  // The first series is drawn last, on top.
  return draw({ width, height, ...MARGINS, x: x.scale, y: y.scale, marks: [x.marks, y.marks, marks.reverse()] });
}
