import type { Json } from "../base/json.js";

/** What a caller may see of the rows and objects that its rights reach. */
export interface Restriction {
  /** What has a security label is seen only with that label. Absent, labels hide nothing. */
  readonly labels?: readonly string[];
  /** In S3 Vectors' filter language. A row must pass each. */
  readonly filters: readonly Json[];
}

/** What both allow. Undefined restricts nothing. */
export function narrowRestriction(a: Restriction | undefined, b: Restriction | undefined): Restriction | undefined {
  if (!a || !b) return a ?? b;
  const labels = a.labels && b.labels ? a.labels.filter((label) => b.labels!.includes(label)) : (a.labels ?? b.labels);
  return { ...(labels && { labels }), filters: [...a.filters, ...b.filters] };
}
