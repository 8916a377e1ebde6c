// `npm run demo`: loads the sample and asks it a question, by the very commands that it shows.
import { spawnSync } from "node:child_process";
import { relative, sep } from "node:path";
import { fileURLToPath } from "node:url";

const pathTo = (file: string): string =>
  relative(".", fileURLToPath(new URL(file, import.meta.url))).replaceAll(sep, "/");

// The store is named, so that SERAC_STORE or SERAC_ENDPOINT cannot lead the sample into real data.
const TARGET = ["--index", "demo/incidents", "--store", "./serac-data"];
// The 90 days are fixed, as the sample's dates are. On live data it would be `opened > now() - interval '90 days'`.
const WHERE = "customer = 'acme' AND opened BETWEEN '2026-01-01' AND '2026-03-31'";
const SHOWN = ["--select", "customer,opened", "--top-k", "3"];
const COMMANDS = [
  ["ingest", pathTo("../../samples/incidents.jsonl"), ...TARGET],
  ["query", "database ran out of connections", "--where", WHERE, ...SHOWN, ...TARGET],
];

/** For the reader's shell. The commands themselves run without one. */
function quoted(word: string): string {
  if (/^[\w.,/-]+$/.test(word)) return word;
  return /^[^"$`\\!]*$/.test(word) ? `"${word}"` : `'${word.replaceAll("'", "'\\''")}'`;
}

for (const command of COMMANDS) {
  const words = [pathTo("main.js"), ...command];
  await new Promise((resolve) => process.stdout.write(`\n$ node ${words.map(quoted).join(" ")}\n`, resolve));
  process.exitCode = spawnSync(process.execPath, words, { stdio: "inherit" }).status ?? 1;
  if (process.exitCode !== 0) break;
}
