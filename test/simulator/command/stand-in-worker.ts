// For the command's own test: seed 13 gives a wrong answer, and seed 14 takes the process with it.
import type { Report, Task } from "./seed-process.js";

process.on("message", ({ seed }: Task) => {
  if (seed === 14) process.exit(9);
  const report: Report = seed === 13 ? { failure: "wrong" } : { counts: { crash: 2 } };
  process.send!({ ...report, residentBytes: 0 });
});
