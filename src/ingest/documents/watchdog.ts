// A thread of the extraction process. It keeps running while a parser is stuck in a loop on the main thread.
import { writeSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { OVER_MEMORY_NOTICE, type WatchdogOrders } from "./protocol.js";

/** A process fills some tens of megabytes in this time, at the most. */
const INTERVAL_MS = 25;
const STDERR = 2;

const { parentPid, residentBytes }: WatchdogOrders = workerData;

function die(): void {
  // process.exit would end this thread alone.
  process.kill(process.pid, "SIGKILL");
}

setInterval(() => {
  // An orphan gets a new parent. On Windows it does not, but there the system ends a child with its parent.
  if (process.ppid !== parentPid) die();
  if (process.memoryUsage.rss() <= residentBytes) return;
  try {
    // process.stderr goes through the main thread.
    writeSync(STDERR, `\n${OVER_MEMORY_NOTICE}\n`);
  } finally {
    die();
  }
}, INTERVAL_MS);

parentPort?.postMessage("watching");
