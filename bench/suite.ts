import type { Profile, Section } from "../dist/bench/report/report.js";
import type { SearchFlags } from "./search/flags.js";

export const TOP_K = 10;

export interface Flags extends SearchFlags {
  readonly profile: Profile;
  readonly datasets?: string;
  readonly rows?: number;
  readonly queries?: number;
  readonly commits?: number;
  readonly passes: number;
}

export interface SuiteContext extends Flags {
  /** An empty folder, which is removed afterwards. */
  readonly scratch: string;
  readonly onProgress: (message: string) => void;
}

export type Suite = (context: SuiteContext) => Promise<Section[]>;
