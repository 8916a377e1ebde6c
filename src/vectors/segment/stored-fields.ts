import pLimit from "p-limit";
import { Pacer } from "../../base/pacer.js";
import { addRow, type Bitmap, emptyBitmap, SpareBitmaps } from "../bitmap.js";
import type { Column } from "../columns.js";
import { type FieldSink, readFields, type RowGroup } from "./data-file.js";
import { type FieldPart, FieldPartBuilder, type FieldReading, readingIdOf as idOf } from "./field-part.js";
import type { Places } from "./places.js";

/** One reading of one field, in the row groups that queries have needed so far. It never changes. */
export interface FieldPostings {
  readonly parts: readonly FieldPart[];
  readonly groups: ReadonlySet<RowGroup>;
  /** The rows of those groups; undefined once they are all the segment's. */
  readonly coveredRows: Bitmap | undefined;
}

const PARALLEL_GROUPS = 64;

const sizeOf = (part: FieldPart): number => part.values.rows.length + part.elements.rows.length;

/** A segment's metadata by field. It is read from the table's columns when a query first needs it, and kept in RAM. */
export class StoredFields {
  memoryBytes = 0;
  readonly spares: SpareBitmaps;
  private readonly loaded = new Map<string, FieldPostings>();
  private lastUsed: readonly FieldReading[] = [];
  /** One load at a time, so that queries which arrive together share it. */
  private readonly lane = pLimit(1);
  private readonly groups: readonly RowGroup[];
  private readonly places: Places;
  private readonly rowCount: number;

  constructor(groups: readonly RowGroup[], places: Places, rowCount: number) {
    this.groups = groups;
    this.places = places;
    this.rowCount = rowCount;
    this.spares = new SpareBitmaps(rowCount);
  }

  /** The postings of each reading, if those of some groups, by default all, are in RAM. */
  tryGet(wanted: readonly FieldReading[], groups = this.groups): FieldPostings[] | undefined {
    const found: FieldPostings[] = [];
    for (const each of wanted) {
      const postings = this.loaded.get(idOf(each));
      if (!postings || (postings.coveredRows && !groups.every((group) => postings.groups.has(group)))) return undefined;
      found.push(postings);
    }
    this.lastUsed = wanted;
    return found;
  }

  /** Reads no other groups than those given. */
  async get(
    wanted: readonly FieldReading[],
    groups: readonly RowGroup[],
    columns: readonly Column[],
  ): Promise<FieldPostings[]> {
    return this.tryGet(wanted, groups) ?? this.lane(() => this.load(wanted, groups, columns));
  }

  /** Frees all but what the latest query used. */
  shed(): void {
    const hot = new Set(this.lastUsed.map(idOf));
    for (const id of this.loaded.keys()) if (!hot.has(id)) this.keep(id, undefined);
  }

  private async load(
    wanted: readonly FieldReading[],
    groups: readonly RowGroup[],
    columns: readonly Column[],
  ): Promise<FieldPostings[]> {
    const pacer = new Pacer();
    const loads = wanted.map((each) => ({
      ...each,
      before: this.loaded.get(idOf(each)) ?? {
        parts: [],
        groups: new Set<RowGroup>(),
        coveredRows: emptyBitmap(this.rowCount),
      },
      builder: new FieldPartBuilder(each.reading),
    }));
    await pLimit(PARALLEL_GROUPS).map(groups, (group) => {
      const lacking = loads.filter(({ before }) => !before.groups.has(group));
      const sinks = lacking.map(
        ({ field }) => [field, this.sinkOf(lacking.filter((each) => each.field === field))] as const,
      );
      return lacking.length > 0 ? readFields(group, new Map(sinks), columns, pacer) : undefined;
    });

    const results: FieldPostings[] = [];
    for (const load of loads) {
      const added = groups.filter((group) => !load.before.groups.has(group));
      results.push(added.length === 0 ? load.before : await this.extend(load, added, pacer));
      this.keep(idOf(load), results.at(-1));
    }
    this.lastUsed = wanted;
    return results;
  }

  private sinkOf(loads: readonly Load[]): FieldSink {
    return (place, value) => {
      const row = this.places.rowAt(place);
      let work = 0;
      for (const { builder } of loads) work += builder.add(row, value);
      return work;
    };
  }

  /** A new part takes in the earlier ones that are not much larger, so parts stay few and a row is sorted few times. */
  private async extend({ before, builder }: Load, added: readonly RowGroup[], pacer: Pacer): Promise<FieldPostings> {
    const groups = new Set([...before.groups, ...added]);
    const isWhole = groups.size === this.groups.length;
    const parts = [...before.parts];
    let size = added.reduce((sum, group) => sum + group.layout.rowCount, 0);
    while (parts.length > 0 && (isWhole || sizeOf(parts.at(-1)!) <= 2 * size)) {
      const part = parts.pop()!;
      size += sizeOf(part);
      await builder.addAll(part, pacer);
    }
    parts.push(await builder.build(pacer, this.rowCount));
    if (isWhole) return { parts, groups, coveredRows: undefined };

    const coveredRows = before.coveredRows!.slice();
    for (const { firstPlace, layout } of added) {
      for (let i = 0; i < layout.rowCount; i++) addRow(coveredRows, this.places.rowAt(firstPlace + i));
    }
    return { parts, groups, coveredRows };
  }

  private keep(id: string, postings: FieldPostings | undefined): void {
    this.memoryBytes += bytesOf(postings) - bytesOf(this.loaded.get(id));
    if (postings) this.loaded.set(id, postings);
    else this.loaded.delete(id);
  }
}

interface Load extends FieldReading {
  readonly before: FieldPostings;
  readonly builder: FieldPartBuilder;
}

function bytesOf(postings: FieldPostings | undefined): number {
  const { parts = [], coveredRows } = postings ?? {};
  const bytes = coveredRows?.byteLength ?? 0;
  return parts.reduce((sum, { values, elements }) => sum + values.memoryBytes + elements.memoryBytes, bytes);
}
