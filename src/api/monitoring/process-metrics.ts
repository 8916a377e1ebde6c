// Under the names that dashboards know. prom-client's own set fails promtool's lint, and cannot be stopped.
import { clearInterval, setInterval } from "node:timers";
import type { Metrics } from "./metrics.js";

const TICK_MS = 100;

/** Returns a function that ends the sampling. */
export function addProcessMetrics(metrics: Metrics): () => void {
  const memory = metrics.shared(() => process.memoryUsage());
  metrics.reading("process_resident_memory_bytes", "With workers, but not child processes.", () => memory().rss);
  metrics.reading("nodejs_heap_size_used_bytes", "Of the main thread.", () => memory().heapUsed);
  metrics.reading("nodejs_external_memory_bytes", "Its buffers and WebAssembly memory.", () => memory().external);
  metrics.reading("process_start_time_seconds", "Since the Unix epoch.", () => performance.timeOrigin / 1000);
  metrics.reading("process_cpu_seconds_total", "User and system time.", () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });

  // A histogram, since quantiles that each scrape resets would be wrong for a second scraper.
  const delay = metrics.seconds("serac_event_loop_delay_seconds", "How late a timer fires, ten times a second.");
  let lastMs = performance.now();
  const timer = setInterval(() => {
    const nowMs = performance.now();
    delay.observe(Math.max(0, nowMs - lastMs - TICK_MS) / 1000);
    lastMs = nowMs;
  }, TICK_MS).unref();
  return () => clearInterval(timer);
}
