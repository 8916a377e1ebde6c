// npm run simulate -- [how many seeds] [first seed]
import { simulate } from "./simulation.js";

const [count = 1000, first = 1] = process.argv.slice(2).map(Number);
const totals: Record<string, number> = {};
for (let seed = first; seed < first + count; seed++) {
  const { counts } = await simulate(seed);
  for (const [what, times] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + times;
}
console.log(`${count} seeds from ${first} passed`, totals);
