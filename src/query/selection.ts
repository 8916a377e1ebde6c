// From a predicate to the rows that pass it: prune by statistics, then evaluate what is left into bitmaps.
import { Pacer } from "../base/pacer.js";
import { countRows, intersect } from "../vectors/bitmap.js";
import type { IndexView } from "../vectors/index-view.js";
import type { MemtableRow } from "../vectors/memtable.js";
import type { RowChoice } from "../vectors/read-rows.js";
import type { RowGroup } from "../vectors/segment/data-file.js";
import type { RowSet } from "../vectors/segment/live-rows.js";
import type { Segment } from "../vectors/segment/segment.js";
import type { FieldPostings, FieldReading } from "../vectors/segment/stored-fields.js";
import { matchesRow } from "./match-row.js";
import { matchRows } from "./match-segment.js";
import { ALWAYS, type Predicate, ROW_KEY, type Test, testsOf } from "./predicate.js";
import { Pruner } from "./prune.js";

export interface SelectedSegment {
  readonly segment: Segment;
  readonly rows: RowSet;
  /** The row groups that pruning leaves. Found when asked for, since postings that are all in RAM need no pruning. */
  groups(): readonly RowGroup[];
}

/** The live rows of a view that pass a predicate. A segment that its statistics rule out is not among them. */
export interface Selection extends RowChoice {
  readonly view: IndexView;
  readonly segments: readonly SelectedSegment[];
  readonly count: number;
}

export async function selectRows(view: IndexView, predicate: Predicate, pruning = true): Promise<Selection> {
  const { root, memtable } = view;
  const pruner = pruning && predicate !== ALWAYS ? new Pruner(predicate, root.definition.schema) : undefined;
  const matcher = new Matcher(view, predicate);
  const segments: Promise<SelectedSegment>[] = [];
  for (const ref of root.segments) {
    const verdict = pruner?.judge(ref.stats);
    if (verdict === "none") continue;
    segments.push(
      view.open(ref).then(({ segment, live }) => {
        let left = pruner ? undefined : segment.rowGroups;
        const groups = (): readonly RowGroup[] =>
          (left ??= segment.rowGroups.filter(
            ({ layout, file }) => pruner!.judge(layout.stats, file.partition) !== "none",
          ));
        const whole = { segment, rows: live, groups };
        return verdict === "all" ? whole : matcher.inSegment(whole);
      }),
    );
  }
  return matcher.finish(
    segments,
    memtable.entries.map((entry) => ({ entry, rows: memtable.liveRowsOf(entry) })),
  );
}

/** The selected rows that also pass another predicate. */
export function narrow({ view, segments, recent }: Selection, predicate: Predicate): Promise<Selection> {
  const matcher = new Matcher(view, predicate);
  return matcher.finish(
    segments.map((each) => matcher.inSegment(each)),
    recent,
  );
}

/** The postings of some readings, in at least the row groups that may hold selected rows. */
export async function loadPostings(
  view: IndexView,
  { segment, groups }: SelectedSegment,
  wanted: readonly FieldReading[],
): Promise<FieldPostings[]> {
  return segment.fields.tryGet(wanted) ?? segment.fields.get(wanted, groups(), view.root.columns);
}

class Matcher {
  private readonly view: IndexView;
  private readonly predicate: Predicate;
  private readonly pacer = new Pacer();
  private readonly readings: FieldReading[] = [];
  /** Where in `readings` each test's is. */
  private readonly places = new Map<Test, number>();

  constructor(view: IndexView, predicate: Predicate) {
    this.view = view;
    this.predicate = predicate;
    for (const test of testsOf(predicate)) {
      const { field, reading } = test;
      if (field === ROW_KEY) continue;
      const known = this.readings.findIndex((each) => each.field === field && each.reading === reading);
      this.places.set(test, known >= 0 ? known : this.readings.push({ field, reading }) - 1);
    }
  }

  async inSegment(selected: SelectedSegment): Promise<SelectedSegment> {
    const { segment, rows } = selected;
    if (this.predicate === ALWAYS || rows.count === 0) return selected;
    const postings = await loadPostings(this.view, selected, this.readings);
    const bitmap = await matchRows(this.predicate, segment, (test) => postings[this.places.get(test)!]!, this.pacer);
    if (rows.count < segment.rowCount) intersect(bitmap, rows.bitmap);
    // A row that was not read looks as if it lacked the field. It was pruned, so it fails.
    for (const { coveredRows } of postings) if (coveredRows) intersect(bitmap, coveredRows);
    return { ...selected, rows: { bitmap, count: countRows(bitmap) } };
  }

  async finish(pending: readonly Promise<SelectedSegment>[], candidates: RowChoice["recent"]): Promise<Selection> {
    const [segments, recent] = await Promise.all([Promise.all(pending), this.inMemtable(candidates)]);
    let count = 0;
    for (const { rows } of segments) count += rows.count;
    for (const { rows } of recent) count += rows.length;
    return { view: this.view, segments, recent, count };
  }

  private async inMemtable(candidates: RowChoice["recent"]): Promise<RowChoice["recent"]> {
    if (this.predicate === ALWAYS) return candidates;
    const cost = (1 + this.places.size) / 4;
    const recent = [];
    for (const { entry, rows } of candidates) {
      const passing: MemtableRow[] = [];
      for (const row of rows) {
        if (matchesRow(this.predicate, row)) passing.push(row);
        if (this.pacer.spend(cost * (1 + row.metadataJson.length / 256))) await this.pacer.rest();
      }
      if (passing.length > 0) recent.push({ entry, rows: passing });
    }
    return recent;
  }
}
