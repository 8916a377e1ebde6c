import { FONT, inlineSvg } from "./chart-svg.js";
import { type Cell, cellParts, formatNumber, isNumeric, outcomeOf, runLine, tallyOf } from "./format.js";
import { type Markup, markup, trusted } from "./markup.js";
import type { Chart, Report, Section, Table, Verdict } from "./report.js";
import { themeCss } from "./series-style.js";

/** Each chart is drawn for a desk and for a phone, since scaling one down would make its text unreadable. */
const WIDTHS = { wide: 540, narrow: 340 };

const CSS = `${themeCss(":root")}
:root{color-scheme:light dark}
body{margin:0 auto;max-width:1120px;padding:16px;background:var(--paper);color:var(--ink);font:15px/1.5 ${FONT};overflow-wrap:break-word}
h1{margin:.4em 0 0}h2{margin:2em 0 .5em;padding-top:1em;border-top:1px solid var(--rule);line-height:1.25}
h3,figcaption{font-size:15px;font-weight:600;margin:1.4em 0 .4em}
p{max-width:46em}a{color:var(--hue0)}small,.faint{color:var(--faint)}
nav ul{padding-left:1.2em}nav small{display:inline-block}
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,${WIDTHS.wide - 60}px),1fr));gap:0 36px}
figure{margin:0}svg{display:block;max-width:100%;height:auto}
.narrow{display:none}@media (max-width:${WIDTHS.wide - 40}px){.wide{display:none}.narrow{display:block}.narrow svg{width:100%}}
.scroll{overflow-x:auto}
table{border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}
th,td{padding:5px 16px 5px 0;border-bottom:1px solid var(--rule);text-align:left;vertical-align:baseline}
th{vertical-align:bottom}.scroll td:first-child{min-width:8em}
.number{text-align:right}td.number{white-space:nowrap}
.outcome{min-width:4.4em;font-weight:600;color:var(--faint)}.met{color:var(--good)}.missed{color:var(--bad)}`;

/** One page without scripts, which asks the network for nothing. */
export function toHtml(report: Report): string {
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Serac benchmark</title>
<style>${trusted(CSS)}</style>
</head>
<body>
<h1>Serac benchmark</h1>
<p class="faint">${runLine(report)} A figure with a range, or a mark with a whisker, is the median of several passes,
with the lowest and the highest. A dash is a figure that was not measured.</p>
<nav><ul>${report.sections.map(entry)}</ul></nav>
${report.sections.map(section)}
</body>
</html>
`.source;
}

function entry({ id, title, verdicts }: Section): Markup {
  const tally = verdicts.length > 0 ? markup` <small>Targets: ${tallyOf(verdicts)}</small>` : [];
  return markup`<li><a href="#${id}">${title}</a>${tally}</li>\n`;
}

function section({ id, title, method, charts, tables, verdicts }: Section): Markup {
  return markup`<section id="${id}">
<h2>${title}</h2>
${method.map((text) => markup`<p>${text}</p>\n`)}
${verdicts.length > 0 ? markup`<h3>Targets</h3><table>${verdicts.map(verdictRow)}</table>` : []}
<div class="charts">${charts.map(figure)}</div>
${tables.map(table)}
</section>\n`;
}

function verdictRow(verdict: Verdict): Markup {
  const outcome = outcomeOf(verdict);
  const look = { Met: "met", "Not met": "missed", "Not measured": "" }[outcome];
  const measured = verdict.measured === undefined ? "" : formatNumber(verdict.measured);
  return markup`<tr><td class="outcome ${look}">${outcome}</td><td class="number">${measured}</td><td>${verdict.target}</td></tr>\n`;
}

function figure(chart: Chart): Markup {
  const drawings = Object.entries(WIDTHS).map(
    ([name, width]) => markup`<div class="${name}">${inlineSvg(chart, width)}</div>`,
  );
  return markup`<figure><figcaption>${chart.title}</figcaption>${drawings}</figure>\n`;
}

function table(content: Table): Markup {
  const looks = content.columns.map((_, i) => (isNumeric(content, i) ? "number" : "text"));
  const head = content.columns.map((name, i) => markup`<th class="${looks[i]!}">${name}</th>`);
  const rows = content.rows.map((row) => markup`<tr>${looks.map((look, i) => cell(row[i] ?? null, look))}</tr>\n`);
  return markup`<h3>${content.title}</h3>
<div class="scroll" tabindex="0"><table><thead><tr>${head}</tr></thead><tbody>${rows}</tbody></table></div>\n`;
}

function cell(value: Cell, look: string): Markup {
  const [text, range] = cellParts(value);
  return markup`<td class="${look}">${text}${range ? markup` <small>${range}</small>` : []}</td>`;
}
