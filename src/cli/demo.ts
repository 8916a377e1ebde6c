// `npm run demo`: loads the sample and asks it a question, by the very commands that it shows.
import { spawnSync } from "node:child_process";
import { relative, sep } from "node:path";
import { fileURLToPath } from "node:url";

const pathTo = (file: string): string =>
  relative(".", fileURLToPath(new URL(file, import.meta.url))).replaceAll(sep, "/");

// The store is named, so that SERAC_STORE or SERAC_ENDPOINT cannot lead the sample into real data.
const TARGET = ["--index", "demo/incidents", "--store", "./serac-data"];
const COMMANDS = [
  ["ingest", pathTo("../../samples/incidents.jsonl"), ...TARGET],
  ["query", "database ran out of connections", "--filter", '{"customer":"acme"}', "--top-k", "3", ...TARGET],
];

/** For the reader's shell. The commands themselves run without one. */
function quoted(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

for (const command of COMMANDS) {
  const words = [pathTo("main.js"), ...command];
  await new Promise((resolve) => process.stdout.write(`\n$ node ${words.map(quoted).join(" ")}\n`, resolve));
  process.exitCode = spawnSync(process.execPath, words, { stdio: "inherit" }).status ?? 1;
  if (process.exitCode !== 0) break;
}
