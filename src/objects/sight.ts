// A bucket as a restricted caller sees it: what is hidden is as if it did not exist, and cannot be written over.
import type { Deadline } from "../base/deadline.js";
import { quote, SeracError } from "../base/errors.js";
import { Pacer } from "../base/pacer.js";
import type { Records, ScanOptions, Section } from "../storage/ledger/records.js";
import {
  type Attributes,
  BUCKET,
  CURRENT,
  HISTORY,
  NULL_IDS,
  type ObjectVersion,
  PARTS,
  type Upload,
  UPLOADS,
  type Version,
} from "./records.js";
import { versionsOf } from "./versions.js";

/** What decides who sees an object. */
export interface Described extends Pick<Attributes, "tags" | "metadata"> {
  readonly key: string;
}

export interface ObjectSight {
  sees(bucket: string, object: Described): boolean;
  /** Throws unless the caller may leave an object in this state. */
  checkWritten(bucket: string, object: Described): void;
}

const UNITS_PER_RECORD = 8;

/** The records of one bucket that a sight lets through. */
export class VisibleRecords implements Records {
  /** A page has a limit, and the hidden records that lie before its end have none. */
  private readonly pacer: Pacer;

  constructor(
    private readonly all: Records,
    private readonly sight: ObjectSight,
    private readonly bucket: string,
    deadline?: Deadline,
  ) {
    this.pacer = new Pacer(deadline);
  }

  async get<Value>(section: Section<Value>, key: string): Promise<Value | undefined> {
    const value = await this.all.get(section, key);
    return value !== undefined && (await this.testOf(section)(value)) ? value : undefined;
  }

  async *scan<Value>(section: Section<Value>, options?: ScanOptions): AsyncGenerator<[key: string, value: Value]> {
    const passes = this.testOf(section);
    for await (const entry of this.all.scan(section, options)) {
      if (await passes(entry[1])) yield entry;
      else if (this.pacer.spend(UNITS_PER_RECORD)) await this.pacer.rest();
    }
  }

  /** Undefined if the key has no object. History obeys the present: its newest object decides for all its versions. */
  async seesKey(key: string): Promise<boolean | undefined> {
    for await (const version of versionsOf(this.all, key)) if (!version.deleteMarker) return this.sees(version);
    return undefined;
  }

  /** `displaced` is the version that the write would destroy. */
  async checkWrite(object: Described, displaced?: Version): Promise<void> {
    this.sight.checkWritten(this.bucket, object);
    if ((await this.seesKey(object.key)) === false) refuseOverwrite(object.key);
    this.checkDisplaced(displaced);
  }

  checkDisplaced(displaced: Version | undefined): void {
    if (displaced && !displaced.deleteMarker && !this.sees(displaced)) refuseOverwrite(displaced.key);
  }

  private sees(object: Described): boolean {
    return this.sight.sees(this.bucket, object);
  }

  /** The casts are to each section's own type. A section that is not named here shows nothing. */
  private testOf(section: Section<unknown>): (value: unknown) => boolean | Promise<boolean> {
    if (section === CURRENT) return (value) => this.sees(value as ObjectVersion);
    if (section === UPLOADS)
      return (value) => this.sees({ ...(value as Upload).attributes, key: (value as Upload).key });
    // An id and a part are reached only through a version or an upload.
    if (section !== HISTORY) return () => section === BUCKET || section === NULL_IDS || section === PARTS;
    let last: { key: string; isSeen: boolean } | undefined;
    return async (value) => {
      const version = value as Version;
      if (!version.deleteMarker && !this.sees(version)) return false;
      if (last?.key !== version.key) last = { key: version.key, isSeen: (await this.seesKey(version.key)) ?? false };
      return last.isSeen;
    };
  }
}

function refuseOverwrite(key: string): never {
  throw new SeracError("forbidden", `${quote(key)} holds an object that is not the caller's to see or replace`);
}
