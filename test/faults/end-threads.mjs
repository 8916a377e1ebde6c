// Loaded into a server. A thread has no process id to kill, so this ends the first one soon after it has begun its work.
import process from "node:process";
import { setTimeout } from "node:timers";

process.once("worker", (worker) => worker.once("message", () => setTimeout(() => worker.terminate(), 20)));
