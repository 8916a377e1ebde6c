import type { Deadline } from "../../../base/deadline.js";
import { hasCode, quote, SeracError } from "../../../base/errors.js";
import type { MaybePromise } from "../../../base/maybe-promise.js";
import type { TableReference } from "../../../query/sql/table-reference.js";
import { timedTable } from "../../../query/tables/timed-table.js";
import { joinDotted } from "../../../tables/catalog/names.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import type { PinOptions, Sources } from "../sources/sources.js";
import { formatTableSource, type TableSource } from "../sources/table-source.js";

/** Throws if a subquery or a lookup may not read the table. It is asked before the table is looked for. */
export type TableCheck = (source: TableSource) => MaybePromise<void>;

export function sourceOf({ bucket, catalog, parts }: TableReference, defaultBucket: string): TableSource {
  const table = joinDotted(parts);
  return catalog === undefined ? { bucket: bucket ?? defaultBucket, table } : { catalog, table };
}

/** The tables of one request or batch. Each is pinned when it is first named, and is spared by maintenance until `close`. */
export class OpenTables {
  private readonly tables = new Map<string, Promise<PinnedTable>>();
  private readonly readings: Promise<unknown>[] = [];
  private release = (): void => undefined;
  private readonly released = new Promise<void>((resolve) => (this.release = resolve));

  constructor(
    private readonly sources: Sources,
    private readonly check?: TableCheck,
    private readonly deadline?: Deadline,
  ) {}

  /** `pin` is the snapshot that an earlier page read, or null if the table then had none. */
  async open(source: TableSource, pin: string | null | undefined, schemaId?: number): Promise<PinnedTable> {
    await this.check?.(source);
    if (pin === undefined) return this.hold(source, {});
    if (pin === null) return withoutRows(await this.hold(source, {}));
    return this.hold(source, { snapshotId: pin, schemaId }).catch((cause: unknown) => {
      if (!hasCode(cause, "not_found")) throw cause;
      const table = quote(formatTableSource(source));
      throw new SeracError(
        "not_found",
        `snapshot ${pin} of table ${table}, which the first page read, is gone; start again`,
        {
          cause,
        },
      );
    });
  }

  async close(): Promise<void> {
    this.release();
    await Promise.all(this.readings);
  }

  private hold(source: TableSource, options: PinOptions): Promise<PinnedTable> {
    const key = JSON.stringify([source, options]);
    let table = this.tables.get(key);
    if (!table) {
      table = new Promise((resolve, reject) => {
        const use = (pinned: PinnedTable): Promise<void> => {
          resolve(timedTable(pinned, this.deadline));
          return this.released;
        };
        this.readings.push(this.sources.read(source, use, options).catch(reject));
      });
      this.tables.set(key, table);
    }
    return table;
  }
}

function withoutRows(table: PinnedTable): PinnedTable {
  const { format, tableId, fields, identifierFieldIds } = table;
  return {
    format,
    tableId,
    fields,
    identifierFieldIds,
    snapshotId: undefined,
    committedAtMs: undefined,
    plan: () => Promise.resolve({ tasks: [], manifests: { total: 0, read: 0 }, totalFiles: 0 }),
    read: (task, fieldIds, filter) => table.read(task, fieldIds, filter),
  };
}
