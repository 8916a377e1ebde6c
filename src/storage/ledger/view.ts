import { compareUtf8 } from "../../base/utf8-order.js";
import { type Layer, mergeLayers } from "./layer.js";
import { DELETED, type Line } from "./lines.js";
import { RecentChanges } from "./recent-changes.js";
import type { ScanOptions, Section, Transaction } from "./records.js";

/** Layers as one ledger, under changes of its own that are not yet committed. */
export class LedgerView implements Transaction {
  readonly written = new Map<string, string>();
  private readonly own = new RecentChanges();
  private steps = 0;

  /** Both are newest first. */
  constructor(
    private readonly inMemory: readonly Layer[],
    private readonly runs: readonly Layer[],
  ) {}

  async get<Value>({ prefix }: Section<Value>, name: string): Promise<Value | undefined> {
    const key = prefix + name;
    let json = this.written.get(key);
    for (const layer of this.inMemory) json ??= await layer.find(key);
    // All at once, since each may take a round trip.
    json ??= (await Promise.all(this.runs.map((run) => run.find(key)))).find((found) => found !== undefined);
    return json === undefined || json === DELETED ? undefined : JSON.parse(json);
  }

  async *scan<Value>(section: Section<Value>, options: ScanOptions = {}): AsyncGenerator<[string, Value]> {
    const { prefix = "", after } = options;
    const shared = section.prefix + prefix;
    const start = after !== undefined && compareUtf8(after, prefix) >= 0 ? `${section.prefix}${after}\0` : shared;
    for await (const [key, json] of mergeLayers([this.own.at(this.steps), ...this.inMemory, ...this.runs], start)) {
      if (!key.startsWith(shared)) return;
      if (json !== DELETED) yield [key.slice(section.prefix.length), JSON.parse(json)];
    }
  }

  put<Value>({ prefix }: Section<Value>, key: string, value: Value): void {
    this.write([prefix + key, JSON.stringify(value)]);
  }

  delete({ prefix }: Section<unknown>, key: string): void {
    this.write([prefix + key, DELETED]);
  }

  private write(line: Line): void {
    this.written.set(...line);
    this.own.set(++this.steps, line);
  }
}
