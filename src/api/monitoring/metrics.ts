import { Counter, Gauge, Histogram, Registry } from "prom-client";

/** One figure, or one for each value of the metric's label. */
type Reading = number | Readonly<Record<string, number>>;

/** From a warm query to a long load. */
const SECONDS = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60];

/** One server's metrics. Every label's values are words of Serac's own, so their number is bounded. */
export class Metrics {
  private readonly registry = new Registry();
  readonly contentType = this.registry.contentType;
  private readonly beforeScrape: (() => void)[] = [];

  counter<Label extends string>(name: string, help: string, ...labelNames: Label[]): Counter<Label> {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  seconds<Label extends string>(name: string, help: string, ...labelNames: Label[]): Histogram<Label> {
    return new Histogram({ name, help, labelNames, buckets: SECONDS, registers: [this.registry] });
  }

  /** A figure that is kept elsewhere, and read at each scrape. By its name, one that only grows is a counter. */
  reading(name: string, help: string, read: () => Reading, label?: string): void {
    const settings = { name, help, labelNames: label ? [label] : [], registers: [this.registry] };
    const metric = name.endsWith("_total") ? new Counter(settings) : new Gauge(settings);
    this.beforeScrape.push(() => {
      const reading = read();
      metric.reset();
      if (typeof reading === "number") metric.inc(reading);
      else for (const [value, figure] of Object.entries(reading)) metric.inc({ [label!]: value }, figure);
    });
  }

  /** For what several readings share. It is worked out once a scrape, before those that are added after it. */
  shared<T>(read: () => T): () => T {
    let value: T;
    this.beforeScrape.push(() => (value = read()));
    return () => value;
  }

  scrape(): Promise<string> {
    for (const refresh of this.beforeScrape) refresh();
    return this.registry.metrics();
  }
}
