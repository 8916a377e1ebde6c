/** Of one page of a scan. */
export const SCAN_LIMITS = { defaultRows: 100, maxRows: 100_000 } as const;
