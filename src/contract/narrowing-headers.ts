/** By these a request of any protocol takes away from what its key may see. */
export const NARROWING_HEADERS = {
  labels: "x-serac-labels",
  filter: "x-serac-filter",
  subject: "x-serac-subject",
} as const;
