import * as Plot from "@observablehq/plot";
import { drawBars } from "./bar-chart.js";
import { FONT_SIZE, textWidth, wrap } from "./chart-text.js";
import { drawLines } from "./line-chart.js";
import { type Markup, markup, trusted } from "./markup.js";
import { draw, type Drawing } from "./plot.js";
import type { Chart } from "./report.js";
import { type SeriesStyle, stylesOf, themeCss } from "./series-style.js";

export const FONT = "system-ui, -apple-system, Segoe UI, Helvetica, Arial, sans-serif";
const FILE_WIDTH = 720;
const PADDING = 14;
const TITLE_SIZE = 14;
const LINE = 19;
const SWATCH = 26;

/** A file that needs nothing else. It paints its own background, so it reads whatever the theme of the page around it. */
export function toSvg(chart: Chart, caption: string): string {
  const inner = FILE_WIDTH - 2 * PADDING;
  const { content, height } = stack([heading(chart.title, inner), note(caption, inner), body(chart, inner)]);
  const framed = markup`<style>${trusted(themeCss("svg"))}svg{color:var(--ink)}</style>
<rect width="100%" height="100%" rx="6" fill="var(--paper)"/>
<g transform="translate(${PADDING},${PADDING})">${content}</g>`;
  return `${frame(chart, { content: framed, height: height + 2 * PADDING }, FILE_WIDTH).source}\n`;
}

/** For a page that has the theme's variables. */
export function inlineSvg(chart: Chart, width: number): Markup {
  return frame(chart, body(chart, width), width);
}

function frame({ title }: Chart, { content, height }: Drawing, width: number): Markup {
  return markup`<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="${title}" width="${width}" height="${height}"
 viewBox="0 0 ${width} ${height}" font-family="${FONT}" font-size="${FONT_SIZE}" fill="currentColor"
 text-anchor="middle">${content}</svg>`;
}

function body(chart: Chart, width: number): Drawing {
  const styles = stylesOf(chart.series.map(({ name }) => name));
  const plot = chart.kind === "lines" ? drawLines(chart, styles, width) : drawBars(chart, styles, width);
  if (!plot) return note("Nothing was measured.", width);
  return chart.kind === "bars" && chart.series.length === 1 ? plot : stack([legend(chart, styles, width), plot]);
}

function stack(parts: readonly Drawing[]): Drawing {
  let height = 0;
  const placed = parts.map(
    (part) => markup`<g transform="translate(0,${(height += part.height) - part.height})">${part.content}</g>`,
  );
  return { content: markup`${placed}`, height };
}

function paragraph(lines: readonly string[], look: Markup): Drawing {
  const texts = lines.map((line, i) => markup`<text y="${(i + 0.75) * LINE}">${line}</text>`);
  return { content: markup`<g text-anchor="start" ${look}>${texts}</g>`, height: lines.length * LINE + 4 };
}

function heading(text: string, width: number): Drawing {
  return paragraph(wrap(text, width, TITLE_SIZE + 1), markup`font-size="${TITLE_SIZE}" font-weight="600"`);
}

function note(text: string, width: number): Drawing {
  return paragraph(wrap(text, width), markup`fill="var(--faint)"`);
}

/** Plot's own legend is HTML, which a file of SVG cannot hold. */
function legend({ kind, series }: Chart, styles: readonly SeriesStyle[], width: number): Drawing {
  let [left, y] = [0, LINE / 2];
  const marks = series.map(({ name }, i) => {
    const { colour, symbol, dash, isHollow, shade } = styles[i]!;
    const length = SWATCH + textWidth(name) + 20;
    if (left > 0 && left + length > width) [left, y] = [0, y + LINE];
    const [x1, x2] = [left, left + SWATCH];
    left += length;
    const label = Plot.text([[x2 + 6, y]], { text: () => name, textAnchor: "start" });
    const stroke = { x1, x2, stroke: colour };
    if (kind === "bars") return [Plot.ruleY([y], { ...stroke, strokeWidth: 12, strokeOpacity: shade }), label];
    return [
      Plot.ruleY([y], { ...stroke, strokeWidth: 2, strokeDasharray: dash }),
      Plot.dot([[(x1 + x2) / 2, y]], { r: 3.5, symbol, stroke: colour, fill: isHollow ? "var(--paper)" : colour }),
      label,
    ];
  });
  const pixels = { type: "identity", axis: null } as const;
  return draw({ width, height: y + LINE, margin: 0, x: pixels, y: pixels, marks });
}
