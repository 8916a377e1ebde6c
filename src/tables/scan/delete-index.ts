// Which delete files apply to a data file: the rules under "Scan Planning" in the spec.
import { createHash } from "node:crypto";
import { bisect } from "../../base/bisect.js";
import { asBuffer } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import { type DataFile, FileContent } from "../manifest.js";
import type { BoundSpec } from "../partition-spec.js";
import { DELETED_PATH } from "../position-deletes.js";
import type { NestedField } from "../schema.js";
import { boundSpecOf, latestPathTo, type TableMetadata } from "../table-metadata.js";
import { knownValuesOf, rangeOfColumn } from "./file-ranges.js";
import { isDeletionVector, type TableFile } from "./iceberg-task.js";
import { memoized } from "./memoized.js";
import { rowKeyOf } from "./row-key.js";
import { mightOverlap, rangeOfValue, trusted, type TrustedRange } from "./value-range.js";

type DataEntry = Pick<TableFile, "entry" | "specId">;

interface Candidate<File> {
  readonly file: File;
  /** It applies to data files up to this sequence number. */
  readonly reach: number;
  /** Of the columns by which it names rows. Each has its place among the index's compared fields. */
  readonly ranges: readonly { readonly place: number; readonly range: TrustedRange }[];
}

const EVERY_PARTITION = "";

/** A data file is compared only with the deletes that name it, and with the newer ones of its partition. */
export class DeleteIndex<File extends DataEntry = TableFile> {
  /** By scope, in the order of their reach. */
  private readonly candidates = new Map<string, Candidate<File>[]>();
  private readonly comparedIds: number[] = [];
  private lastFound: readonly File[] = [];
  private readonly specOf = memoized((specId: number): BoundSpec => boundSpecOf(this.metadata, specId));
  private readonly pathTo = memoized((fieldId: number) => latestPathTo(this.metadata, fieldId));

  constructor(
    private readonly metadata: TableMetadata,
    deletes: Iterable<File>,
  ) {
    for (const file of deletes) {
      const [scope, candidate] = this.place(file);
      if (!this.candidates.has(scope)) this.candidates.set(scope, []);
      this.candidates.get(scope)!.push(candidate);
    }
    for (const list of this.candidates.values()) list.sort((a, b) => a.reach - b.reach);
  }

  /** Without those whose bounds show that they delete none of its rows. Neighbours that have the same share the array. */
  deletesOf(data: DataEntry): readonly File[] {
    if (this.candidates.size === 0) return [];
    const { sequence_number, data_file } = data.entry;
    const partition = this.partitionOf(data);
    const present = this.comparedIds.map((id) => {
      const range =
        id === DELETED_PATH.id ? rangeOfValue(data_file.file_path) : rangeOfColumn(data_file, this.pathTo(id));
      return range && trusted(range);
    });
    const found: File[] = [];
    for (const scope of [fileScope(partition, data_file.file_path), partition, EVERY_PARTITION]) {
      const list = this.candidates.get(scope) ?? [];
      for (let i = bisect(list.length, (at) => list[at]!.reach < sequence_number); i < list.length; i++) {
        if (mightDelete(list[i]!, present)) found.push(list[i]!.file);
      }
    }
    const { lastFound } = this;
    if (found.length === lastFound.length && found.every((file, at) => file === lastFound[at])) return lastFound;
    const vectors = found.filter(({ entry }) => isDeletionVector(entry.data_file));
    if (vectors.length > 1)
      throw corrupt(data_file.file_path, `has ${vectors.length} deletion vectors; one is allowed`);
    if (vectors.length === 0) return (this.lastFound = found);
    // A vector holds all the positions that were deleted before it.
    return [...vectors, ...found.filter(({ entry }) => isEquality(entry.data_file))];
  }

  private place(file: File): [scope: string, Candidate<File>] {
    const { sequence_number, data_file } = file.entry;
    const partition = this.partitionOf(file);
    if (isEquality(data_file)) {
      const isGlobal = this.specOf(file.specId).fields.every(({ transform }) => transform === "void");
      const ranges = (data_file.equality_ids ?? []).flatMap((id) => this.rangesOf(data_file, this.pathTo(id)));
      return [isGlobal ? EVERY_PARTITION : partition, { file, reach: sequence_number - 1, ranges }];
    }
    const target = targetOf(data_file);
    if (target !== undefined) return [fileScope(partition, target), { file, reach: sequence_number, ranges: [] }];
    if (isDeletionVector(data_file))
      throw corrupt(data_file.file_path, "is listed without the data file that it is for");
    return [partition, { file, reach: sequence_number, ranges: this.rangesOf(data_file, [DELETED_PATH]) }];
  }

  /** None if the column has no range. */
  private rangesOf(file: DataFile, path: readonly NestedField[] | undefined): Candidate<File>["ranges"] {
    const [id, range] = [path?.at(-1)?.id, rangeOfColumn(file, path)];
    if (id === undefined || !range) return [];
    if (!this.comparedIds.includes(id)) this.comparedIds.push(id);
    return [{ place: this.comparedIds.indexOf(id), range: trusted(range) }];
  }

  private partitionOf({ specId, entry }: DataEntry): string {
    const { partition } = entry.data_file;
    const values = knownValuesOf(this.specOf(specId), partition);
    if (values.every((value) => value !== undefined)) return rowKeyOf([specId, ...values]);
    // What such a tuple does hold still tells it from others.
    const held = Object.values(partition).map((one) =>
      one instanceof Uint8Array ? asBuffer(one).toString("hex") : one,
    );
    return rowKeyOf([specId, ...held]);
  }
}

/** It runs for every pair of a data file and a newer delete file of its partition, so it allocates nothing. */
function mightDelete({ ranges }: Candidate<unknown>, present: readonly (TrustedRange | undefined)[]): boolean {
  for (let i = 0; i < ranges.length; i++) {
    const held = present[ranges[i]!.place];
    if (held && !mightOverlap(ranges[i]!.range, held)) return false;
  }
  return true;
}

function isEquality(file: DataFile): boolean {
  return file.content === FileContent.equalityDeletes;
}

function fileScope(partition: string, path: string): string {
  return `${partition}\n${path}`;
}

/** The data file that a position delete file or a deletion vector is for, if it is known to be for only one. */
export function targetOf(file: DataFile): string | undefined {
  if (file.referenced_data_file !== null) return file.referenced_data_file;
  const { lower, upper } = rangeOfColumn(file, [DELETED_PATH]) ?? {};
  return typeof lower === "string" && lower === upper ? lower : undefined;
}

const digests = new WeakMap<DataFile, Uint32Array>();

/** The sum of the files' hashes, so their order does not matter and each is hashed once. */
export function deletesIdOf(deletes: readonly DataEntry[]): string {
  if (deletes.length === 0) return "";
  const sum = new Uint32Array(3);
  for (const { data_file: file } of deletes.map(({ entry }) => entry)) {
    let digest = digests.get(file);
    if (!digest) {
      const hash = createHash("sha256")
        .update(`${file.content_offset ?? ""} ${file.file_path}`)
        .digest();
      digests.set(file, (digest = sum.map((_, i) => hash.readUInt32LE(4 * i))));
    }
    for (let i = 0; i < sum.length; i++) sum[i]! += digest[i]!;
  }
  return asBuffer(sum).toString("base64url");
}
