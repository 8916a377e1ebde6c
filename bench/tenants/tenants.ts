import { syntheticBlocks } from "../../dist/bench/data/synthetic.js";
import type { IndexName } from "../../dist/vectors/root.js";

export const ROWS_PER_INDEX = 100;
export const DIMENSIONS = [384, 768];
const PLANS = ["free", "team", "business"];

export interface Tenant {
  readonly name: IndexName;
  readonly dimension: number;
  readonly rows: { key: string; vector: number[]; metadata: { plan: string; page: number } }[];
}

/** The dimensions alternate. Indexes of one dimension get the same rows, of which the server shares nothing. */
export function makeTenants(count: number): Tenant[] {
  const shapes = DIMENSIONS.map((dimension) => ({ dimension, rows: rowsOf(dimension) }));
  return Array.from({ length: count }, (_, i) => ({
    name: { bucket: "tenants", index: `tenant-${i}` },
    ...shapes[i % shapes.length]!,
  }));
}

function rowsOf(dimension: number): Tenant["rows"] {
  const values = [...syntheticBlocks(ROWS_PER_INDEX, dimension, 0)].flatMap((block) => [...block]);
  return Array.from({ length: ROWS_PER_INDEX }, (_, row) => ({
    key: `document-${row}`,
    // Few digits, or writing JSON would be most of the run.
    vector: values.slice(row * dimension, (row + 1) * dimension).map((value) => Math.round(value * 1000)),
    metadata: { plan: PLANS[row % PLANS.length]!, page: row },
  }));
}
