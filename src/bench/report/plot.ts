import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { FONT_SIZE, textWidth } from "./chart-text.js";
import { type Markup, markup } from "./markup.js";
import type { Axis } from "./report.js";

const TICK = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

/** A part of a chart, with its top left corner at the origin. */
export interface Drawing {
  readonly content: Markup;
  readonly height: number;
}

export const tickText = (value: number): string => TICK.format(value);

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

/** Round numbers at both ends of a log axis, and as many between them as `length` pixels have room for. */
export function logTicks(values: readonly number[], length: number): number[] {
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
  const fits = (ticks: number[]): boolean => length / ticks.length >= textWidth("0.001", FONT_SIZE);
  return [spanning([1, 2, 5]), spanning([1, 3])].find(fits) ?? spanning([1]);
}
