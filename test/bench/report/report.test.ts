import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseHTML } from "linkedom";
import MarkdownIt from "markdown-it";
import { SaxesParser } from "saxes";
import { describe, expect, it } from "vitest";
import { toSvg } from "../../../src/bench/report/chart-svg.js";
import { formatNumber } from "../../../src/bench/report/format.js";
import { toHtml } from "../../../src/bench/report/html.js";
import { toMarkdown } from "../../../src/bench/report/markdown.js";
import type { BarChart, LineChart, Report, Section } from "../../../src/bench/report/report.js";
import { stylesOf } from "../../../src/bench/report/series-style.js";
import { percentile, spreadOf, verdict } from "../../../src/bench/report/spread.js";
import { newReport, writeReport } from "../../../src/bench/report/write-report.js";
import { newFolder } from "../data/files.js";

const ODD = `</svg><img src="x">&amp; 'a' | [b](c)`;
const LOG = { label: "Queries a second", scale: "log" } as const;

function lines(text: string, ys: (number | ReturnType<typeof spreadOf>)[]): LineChart {
  const series = [{ name: text, points: ys.map((y, x) => ({ x, y, note: text })) }];
  return { kind: "lines", id: text, title: text, x: { label: text, scale: "linear" }, y: LOG, series };
}

function bars(text: string, values: (number | null)[]): BarChart {
  const series = [text, "other"].map((name) => ({ name, values }));
  return { kind: "bars", id: "bars", title: text, value: LOG, categories: values.map(() => text), series };
}

function reportOf(text: string, changes: Partial<Section> = {}): Report {
  const section: Section = {
    id: text,
    title: text,
    method: [text],
    charts: [lines(text, [10, spreadOf([80, 100, 150])]), bars(text, [5, null])],
    tables: [
      {
        title: text,
        columns: [text, "Rate"],
        rows: [
          [text, spreadOf([1000, 1234.5, 2000])],
          ["none", null],
        ],
      },
    ],
    verdicts: [verdict(text, 2.5, () => false), verdict("won", 0, () => true), verdict("unknown", NaN, () => true)],
    data: { text },
    ...changes,
  };
  return { ...newReport("quick"), sections: [section] };
}

const select = (page: string, selector: string) => [...parseHTML(page).document.querySelectorAll(selector)];
const textsOf = (page: string, selector: string) => select(page, selector).map(({ textContent }) => textContent);

/** The text of a file that must be well-formed XML. */
function xmlTexts(svg: string): string[] {
  const texts: string[] = [];
  const parser = new SaxesParser({ xmlns: true });
  parser.on("text", (text) => texts.push(text));
  parser.write(svg).close();
  return texts;
}

describe("the page", () => {
  it("keeps every string as text, and loads nothing", () => {
    const page = toHtml(reportOf(ODD));
    expect(select(page, "img, script, link, [src]")).toEqual([]);
    for (const selector of ["h2", "p", "figcaption", "th", "td", "svg text"])
      expect(textsOf(page, selector)).toContain(ODD);
  });

  it("shows losses, gaps and spread as plainly as wins", () => {
    const page = toHtml(reportOf("lost"));
    expect(textsOf(page, ".outcome")).toEqual(["Not met", "Met", "Not measured"]);
    expect(textsOf(page, ".scroll td")).toEqual(["lost", "1,235 (1,000 to 2,000)", "none", "–"]);
    expect(textsOf(page, "nav small")).toEqual(["Targets: 1 met, 1 not met, 1 not measured"]);
  });
});

describe("a chart's own file", () => {
  it("is well-formed XML, whatever its names hold", () => {
    for (const chart of [lines(`${ODD}\0`, [1, 2]), bars(`${ODD}\0`, [1, 2])])
      expect(xmlTexts(toSvg(chart, "caption")).map((text) => text.trim())).toContain(ODD);
  });

  it("sets each power of ten at an equal step on a log axis", () => {
    const svg = toSvg(lines("Serac", [1, 10, 100, 1000]), "");
    const dots = select(svg, '[aria-label="dot"] circle').filter((dot) => dot.textContent);
    const ys = dots.map((dot) => Number(dot.getAttribute("cy")));
    expect(ys).toHaveLength(4);
    expect(ys[0]).toBeGreaterThan(ys[1]);
    expect(ys[0] - ys[1]).toBeCloseTo(ys[2] - ys[3]);
  });

  it.each([[[]], [[0]], [[7]], [[NaN, Infinity, 3]], [[0, 1e-9, 1e12]]])("is drawn for the values %j", (values) => {
    for (const chart of [lines("a", values), bars("a", values)])
      expect(toSvg(chart, "")).not.toMatch(/NaN|Infinity|undefined/);
  });

  it("gives a contender its colour and marker in any company, and its own series different lines", () => {
    const [serac, faiss, faissToo, other] = stylesOf(["Serac", "faiss HNSW", "faiss IVF", "an endpoint"]);
    expect(stylesOf(["faiss HNSW", "Serac"])).toEqual([faiss, serac]);
    expect(faissToo.colour).toBe(faiss.colour);
    expect(faissToo.dash).not.toBe(faiss.dash);
    expect(new Set([serac, faiss, other].map(({ colour }) => colour)).size).toBe(3);
  });
});

describe("the Markdown", () => {
  it("renders with its cells whole, and carries no tag, link or escape sequence of a user's", () => {
    const text = toMarkdown(reportOf("a|b <img> [c](d)\x1b\nend"));
    const page = new MarkdownIt({ html: true }).render(text);
    expect(text).not.toContain("\x1b");
    expect(select(page, "img, a")).toEqual([]);
    expect(textsOf(page, "td")).toEqual(["a|b <img> [c](d) end", "1,235 (1,000 to 2,000)", "none", "–"]);
    expect(textsOf(page, "strong")).toEqual(["Not met: 2.50.", "Met: 0.", "Not measured."]);
  });
});

describe("a written report", () => {
  it("is JSON that reads back the same, a page, and a file for each chart, all inside its folder", async () => {
    const [folder, report] = [newFolder(), reportOf("../up")];
    const { json } = await writeReport(report, join(folder, "out"));
    expect(JSON.parse(readFileSync(json, "utf8"))).toEqual(report);
    expect(readdirSync(folder)).toEqual(["out"]);
    expect(
      readdirSync(join(folder, "out"))
        .map((name) => name.split(".").at(-1))
        .sort(),
    ).toEqual(["html", "json", "svg", "svg"]);
  });
});

describe("figures", () => {
  it("are interpolated between ranks, in numeric order", () => {
    expect(spreadOf([10, 9, 100, 2])).toEqual({ median: 9.5, low: 2, high: 100 });
    expect(percentile([0, 100], 0.99)).toBe(99);
  });

  it("keep the digit that tells a recall from its target", () => {
    expect([0.9496, 0.012345, 2.996, 12345.6, 3].map(formatNumber)).toEqual([
      "0.9496",
      "0.0123",
      "3.00",
      "12,346",
      "3",
    ]);
  });
});
