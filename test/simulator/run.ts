// npm run simulate -- [how many seeds] [first seed] [indexes | buckets | tables]
import { simulateBuckets } from "./buckets/simulation.js";
import { simulate } from "./simulation.js";
import { simulateTables } from "./tables/simulation.js";

const [count = 1000, first = 1] = process.argv.slice(2, 4).map(Number);
const only = process.argv[4];
const simulations = Object.entries({ indexes: simulate, buckets: simulateBuckets, tables: simulateTables }).filter(
  ([name]) => name === (only ?? name),
);
if (simulations.length === 0) throw new Error(`there is no simulation "${only}"; name indexes, buckets or tables`);
for (const [name, run] of simulations) {
  const totals: Record<string, number> = {};
  for (let seed = first; seed < first + count; seed++) {
    const { counts } = await run(seed);
    for (const [what, times] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + times;
  }
  console.log(`${name}: ${count} seeds from ${first} passed`, totals);
}
