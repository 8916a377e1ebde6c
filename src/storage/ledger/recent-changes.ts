import { compareUtf8 } from "../../base/utf8-order.js";
import { lowerBound } from "../keys.js";
import type { Layer } from "./layer.js";
import type { Line } from "./lines.js";

interface Version {
  readonly step: number;
  readonly json: string;
  readonly older: Version | undefined;
}

/** Changes in RAM, made in numbered steps. What they amounted to at any step stays readable. */
export class RecentChanges {
  private readonly latest = new Map<string, Version>();
  private sorted: readonly string[] = [];
  /** Keys that join `sorted` when a scan needs it. */
  private unsorted: string[] = [];

  /** `step` is never less than the last one. */
  set(step: number, [key, json]: Line): void {
    const older = this.latest.get(key);
    if (!older) this.unsorted.push(key);
    this.latest.set(key, { step, json, older });
  }

  at(step: number): Layer {
    const find = (key: string): string | undefined => {
      let version = this.latest.get(key);
      while (version && version.step > step) version = version.older;
      return version?.json;
    };
    return { find, linesFrom: (start) => linesOf(this.keysInOrder(), start, find) };
  }

  /** A new array whenever there is a new key, since scans under way hold the old one. */
  private keysInOrder(): readonly string[] {
    const { sorted, unsorted } = this;
    if (unsorted.length === 0) return sorted;
    const merged: string[] = [];
    let taken = 0;
    for (const key of unsorted.sort(compareUtf8)) {
      for (const rank = lowerBound(sorted, key); taken < rank;) merged.push(sorted[taken++]!);
      merged.push(key);
    }
    this.unsorted = [];
    return (this.sorted = merged.concat(sorted.slice(taken)));
  }
}

function* linesOf(keys: readonly string[], start: string, find: (key: string) => string | undefined): Generator<Line> {
  for (let at = lowerBound(keys, start); at < keys.length; at++) {
    const json = find(keys[at]!);
    if (json !== undefined) yield [keys[at]!, json];
  }
}
