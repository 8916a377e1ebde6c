// The filters. A field deals the rows into groups in turn, and successive queries ask for successive groups.

/** A filter passes one row in so many. */
export const GROUP_COUNTS = [10, 100, 1000] as const;

export function groupField(oneIn: number): string {
  return `one_in_${oneIn}`;
}

/** Of a row or of a query, by its number. */
export function groupOf(number: number, oneIn: number): number {
  return number % oneIn;
}

export function rowsOfGroups(rowCount: number, oneIn: number): number[][] {
  const groups = Array.from({ length: oneIn }, (): number[] => []);
  for (let row = 0; row < rowCount; row++) groups[groupOf(row, oneIn)]!.push(row);
  return groups;
}

export function groupsOf(row: number): Record<string, number> {
  return Object.fromEntries(GROUP_COUNTS.map((oneIn) => [groupField(oneIn), groupOf(row, oneIn)]));
}

/** About 150 bytes as JSON. */
export function metadataOf(row: number): Record<string, number | string> {
  return { ...groupsOf(row), title: `Passage ${row} of the benchmark`, source: `s3://documents/reports/${row}.pdf` };
}
