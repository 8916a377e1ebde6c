/** The limits that only this protocol has. docs/limits.md sets them beside AWS's. */
export const API_LIMITS = {
  namesPerPage: 1000,
  listSegments: 64,
  configuredKeyCharacters: 256,
} as const;

export const DEFAULT_PAGE_SIZE = 500;
