export interface Verdict {
  readonly target: string;
  /** Missing if this run could not measure it. */
  readonly measured?: number;
  readonly met: boolean;
}

export function verdict(target: string, measured: number | undefined, isMet: (measured: number) => boolean): Verdict {
  return { target, measured, met: measured !== undefined && isMet(measured) };
}

export function listVerdicts(verdicts: readonly Verdict[]): string[] {
  const lines = verdicts.map(({ target, measured, met }) =>
    measured === undefined
      ? `- **Not measured.** ${target}.`
      : `- **${met ? "Met" : "Not met"}: ${Number.isInteger(measured) ? measured : measured.toFixed(3)}.** ${target}.`,
  );
  return ["## Targets", lines.join("\n")];
}
