export const TOP_K = 10;

export interface Flags {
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

export interface Outcome {
  /** All that the suite found. It is saved as JSON. */
  readonly report: object;
  readonly markdown: string;
}
