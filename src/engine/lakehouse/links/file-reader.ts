import { MIB } from "../../../base/bytes.js";
import { corrupt } from "../../../base/errors.js";
import { Pacer } from "../../../base/pacer.js";
import type { FileTask, PinnedTable } from "../../../tables/pinned-table.js";
import type { MapEntry, MappedFile, MapPart, RowMaps } from "./row-map.js";
import { bytesOfRow, type RowMaker, type SkippedRow, type SourceRow } from "./row-maker.js";

const KEPT_BYTES = 32 * MIB;
const ROW_OVERHEAD_BYTES = 256;
/** In the pacer's units. */
const ROW_COST = 20;

/** Reads data files twice: for their maps, and then for the rows that turn out to be new. Small ones are read once. */
export class FileReader {
  private readonly kept = new Map<string, SourceRow[]>();
  private keptBytes = 0;

  constructor(
    private readonly table: PinnedTable,
    private readonly maker: RowMaker,
    private readonly maps: RowMaps,
    private readonly signal: AbortSignal,
  ) {}

  /** `earlier` is the same file's map under other deletes. */
  async map(task: FileTask, earlier: MappedFile | undefined): Promise<MapPart[]> {
    return (earlier && (await this.dropDeleted(task, earlier))) ?? this.scan(task);
  }

  /** The `count` rows of a file that are wanted. */
  async *rowsAt(task: FileTask, isWanted: (position: number) => boolean, count: number): AsyncGenerator<SourceRow> {
    const kept = this.kept.get(task.path)?.filter(({ position }) => isWanted(position));
    let left = count;
    for await (const row of kept ?? this.rowsOf(task, isWanted)) {
      if (row.content === undefined) break;
      yield row;
      if (--left === 0) return;
    }
    throw corrupt(task.path, "no longer has the rows that it had when it was first read");
  }

  /** Reads no column. Undefined if a row has come back, as after a rollback. */
  private async dropDeleted(task: FileTask, earlier: MappedFile): Promise<MapPart[] | undefined> {
    let isLive = new Uint8Array(task.recordCount ?? 0);
    let live = 0;
    for await (const { positions } of this.table.read(task, [])) {
      this.signal.throwIfAborted();
      const needed = (positions.at(-1) ?? -1) + 1;
      if (needed > isLive.length) isLive = Buffer.concat([isLive], needed * 2);
      for (const position of positions) isLive[position] = 1;
      live += positions.length;
    }
    const parts = await this.maps.keepOnly(earlier, (position) => isLive[position] === 1);
    return parts.reduce((sum, { rows }) => sum + rows, 0) === live ? parts : undefined;
  }

  private async scan(task: FileTask): Promise<MapPart[]> {
    const parts: MapPart[] = [];
    let entries: MapEntry[] = [];
    let rows: SourceRow[] | undefined = [];
    let bytes = 0;
    for await (const row of this.rowsOf(task, () => true)) {
      if (row.content === undefined) entries.push(row);
      else {
        const { key, position, content, textHash, flaw } = row;
        entries.push({ key, position, content, textHash, flaw });
        bytes += bytesOfRow(row) + ROW_OVERHEAD_BYTES;
        if (this.keptBytes + bytes > KEPT_BYTES) rows = undefined;
        rows?.push(row);
      }
      if (entries.length < this.maps.partRows) continue;
      parts.push(await this.maps.writePart(task.path, entries));
      entries = [];
    }
    if (rows) {
      this.kept.set(task.path, rows);
      this.keptBytes += bytes;
    }
    if (entries.length > 0) parts.push(await this.maps.writePart(task.path, entries));
    return parts;
  }

  private async *rowsOf(
    task: FileTask,
    isWanted: (position: number) => boolean,
  ): AsyncGenerator<SourceRow | SkippedRow> {
    const pacer = new Pacer();
    for await (const batch of this.table.read(task, this.maker.columnIds)) {
      this.signal.throwIfAborted();
      for (let row = 0; row < batch.positions.length; row++) {
        if (!isWanted(batch.positions[row]!)) continue;
        yield this.maker.make(batch, row);
        if (pacer.spend(ROW_COST)) await pacer.rest();
      }
    }
  }
}
