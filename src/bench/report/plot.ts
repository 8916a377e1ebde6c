import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { textWidth } from "./chart-text.js";
import { type Markup, markup } from "./markup.js";
import type { Axis } from "./report.js";

const TICK = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

/** A part of a chart, with its top left corner at the origin. */
export interface Drawing {
  readonly content: Markup;
  readonly height: number;
}

/** Observable Plot draws into a DOM, which linkedom stands in for. */
export function draw(options: Plot.PlotOptions & { height: number }): Drawing {
  const svg = Plot.plot({ ...options, document: parseHTML("<html></html>").document });
  const marks = [...svg.children].filter(({ localName }) => localName !== "style");
  return { content: markup`${marks.map(serialize)}`, height: options.height };
}

/** linkedom's own output follows HTML's rules, and a file of SVG must follow XML's. */
function serialize(node: Node): Markup {
  if (node.nodeType !== node.ELEMENT_NODE) return markup`${node.textContent ?? ""}`;
  const { localName, attributes, childNodes } = node as Element;
  const pairs = Array.from(attributes, ({ name, value }) => markup` ${name}="${value}"`);
  return markup`<${localName}${pairs}>${Array.from(childNodes, serialize)}</${localName}>`;
}

export function canShow({ scale }: Axis, value: number): boolean {
  return Number.isFinite(value) && (scale === "linear" || value > 0);
}

export interface FittedAxis {
  readonly scale: Plot.ScaleOptions;
  readonly marks: Plot.Markish;
  /** Where a bar starts. */
  readonly start: number;
}

/** An axis of about `length` pixels that takes in `values`, with its grid. */
export function fitAxis(
  side: "x" | "y",
  { label, scale }: Axis,
  values: readonly number[],
  length: number,
): FittedAxis {
  const marksAt = (ticks: number | number[], title: string): Plot.Markish => {
    // With `tickFormat`, a log scale would leave some of the ticks blank.
    const shared = {
      ticks,
      label: title,
      labelArrow: false,
      tickSize: 0,
      tickPadding: 8,
      text: (tick: number) => TICK.format(tick),
    };
    if (side === "y") return [Plot.gridY({ ticks }), Plot.axisY(shared)];
    return [Plot.gridX({ ticks }), Plot.axisX({ ...shared, labelAnchor: "center", labelOffset: 36 })];
  };
  if (scale === "linear" || values.length === 0) {
    const count = Math.max(4, Math.round(length / 70));
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const domain = least < most ? [least, most] : [0, Math.max(1, most)];
    return { scale: { domain, nice: count }, marks: marksAt(count, label), start: 0 };
  }
  const ticks = logTicks(values, length);
  const start = ticks[0]!;
  return {
    scale: { type: "log", domain: [start, ticks.at(-1)!] },
    marks: marksAt(ticks, `${label} (log scale)`),
    start,
  };
}

/** Round numbers at both ends of a log axis, and as many between them as `length` pixels have room for. */
function logTicks(values: readonly number[], length: number): number[] {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const firstPower = Math.floor(Math.log10(least)) - 1;
  const powers = Array.from({ length: Math.ceil(Math.log10(most)) - firstPower + 2 }, (_, i) => firstPower + i);
  const spanning = (steps: number[]): number[] => {
    const all = powers.flatMap((power) => steps.map((step) => Number(`${step}e${power}`)));
    const from = all.findLastIndex((tick) => tick <= least);
    return all.slice(
      from,
      Math.max(
        from + 1,
        all.findIndex((tick) => tick >= most),
      ) + 1,
    );
  };
  const fits = (ticks: number[]): boolean => length / ticks.length >= textWidth("500K");
  return [spanning([1, 2, 5]), spanning([1, 3])].find(fits) ?? spanning([1]);
}
