/** What a run found. The JSON file holds exactly this, and the page and the Markdown are drawn from it alone. */
export interface Report {
  readonly formatVersion: 1;
  readonly startedAt: string;
  readonly profile: Profile;
  readonly machine: Machine;
  readonly sections: readonly Section[];
}

export type Profile = "quick" | "full";

export interface Machine {
  readonly processor: string;
  readonly cores: number;
  readonly memoryBytes: number;
  readonly system: string;
  readonly node: string;
  /** Which of Serac's kernels ran by default. */
  readonly kernels: string;
}

/** One experiment on one data set. Every string is plain text. */
export interface Section {
  /** Unique in a report, and fit for a URL's fragment. */
  readonly id: string;
  readonly title: string;
  /** Paragraphs that say what was done, with the peers' versions and settings. */
  readonly method: readonly string[];
  readonly charts: readonly Chart[];
  readonly tables: readonly Table[];
  readonly verdicts: readonly Verdict[];
  /** The raw measurements. */
  readonly data: unknown;
}

/** The median of some passes, and the lowest and the highest. */
export interface Spread {
  readonly median: number;
  readonly low: number;
  readonly high: number;
}

export interface Axis {
  /** With its unit. */
  readonly label: string;
  readonly scale: "linear" | "log";
}

export type Chart = LineChart | BarChart;

export interface LineChart {
  readonly kind: "lines";
  readonly id: string;
  readonly title: string;
  readonly x: Axis;
  readonly y: Axis;
  readonly series: readonly {
    readonly name: string;
    readonly points: readonly { readonly x: number; readonly y: number | Spread; readonly note?: string }[];
  }[];
}

/** A group of bars for each category, with one bar of each series. */
export interface BarChart {
  readonly kind: "bars";
  readonly id: string;
  readonly title: string;
  readonly value: Axis;
  readonly categories: readonly string[];
  /** A value for each category; null where it was not measured. */
  readonly series: readonly { readonly name: string; readonly values: readonly (number | Spread | null)[] }[];
}

export interface Table {
  readonly title: string;
  readonly columns: readonly string[];
  /** Null stands for "not measured". */
  readonly rows: readonly (readonly (string | number | Spread | null)[])[];
}

export interface Verdict {
  readonly target: string;
  /** Missing if this run could not measure it. */
  readonly measured?: number;
  readonly met: boolean;
}
