/** The hues of Okabe and Ito, which stay apart for colour-blind readers, set darker on white and lighter on black. */
const HUES = [
  { light: "#0072b2", dark: "#56b4e9", symbol: "circle" },
  { light: "#d55e00", dark: "#ff8c42", symbol: "square" },
  { light: "#008a64", dark: "#2ecf9f", symbol: "triangle" },
  { light: "#b5528a", dark: "#e591bf", symbol: "diamond" },
  { light: "#9a7b00", dark: "#e6d64a", symbol: "star" },
  { light: "#57606a", dark: "#adb7c2", symbol: "wye" },
  { light: "#6f42c1", dark: "#b392f0", symbol: "cross" },
] as const;

/** In the order of their hues. */
const CONTENDERS = ["serac", "hnswlib", "faiss", "lancedb"];
const DASHES = ["", "7 4", "2 3", "9 3 2 3"];

export interface SeriesStyle {
  readonly colour: string;
  readonly symbol: (typeof HUES)[number]["symbol"];
  /** Tell apart the series of one contender. */
  readonly dash: string;
  readonly isHollow: boolean;
  readonly shade: number;
}

const contenderOf = (name: string): number => CONTENDERS.findIndex((each) => name.toLowerCase().startsWith(each));

export const hasContenders = (names: readonly string[]): boolean => names.some((name) => contenderOf(name) >= 0);

/** A name that starts with a contender's has that one's colour and marker in every chart. */
export function stylesOf(names: readonly string[]): SeriesStyle[] {
  const known = names.map(contenderOf);
  // Beside a contender, another series must not look like one.
  const firstFree = hasContenders(names) ? CONTENDERS.length : 0;
  let others = 0;
  const hues = known.map((hue) => (hue >= 0 ? hue : firstFree + (others++ % (HUES.length - firstFree))));
  return hues.map((hue, i) => {
    const variant = hues.slice(0, i).filter((each) => each === hue).length % DASHES.length;
    const look = { dash: DASHES[variant]!, isHollow: variant % 2 === 1, shade: 1 - variant * 0.27 };
    return { colour: `var(--hue${hue})`, symbol: HUES[hue]!.symbol, ...look };
  });
}

/** The variables that the charts and the page are coloured by, for both of the reader's themes. */
export function themeCss(selector: string): string {
  const hues = (theme: "light" | "dark"): string => HUES.map((hue, i) => `--hue${i}:${hue[theme]}`).join(";");
  return (
    `${selector}{--paper:#fff;--ink:#1f2328;--faint:#59636e;--rule:#d1d9e0;--good:#1a7f37;--bad:#cf222e;${hues("light")}}` +
    `@media (prefers-color-scheme:dark){${selector}{--paper:#0d1117;--ink:#e6edf3;--faint:#9198a1;--rule:#3d444d;` +
    `--good:#3fb950;--bad:#ff7b72;${hues("dark")}}}`
  );
}
