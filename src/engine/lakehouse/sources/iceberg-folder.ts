// The newest version of an Iceberg table that no catalog speaks for. File-system tables name their versions v1, v2 and
// so on, and hint at the last; catalogs name them 00000-<uuid>, 00001-<uuid>.
import { quote, SeracError, unless } from "../../../base/errors.js";
import type { FileSystem, ListedFile } from "../../../tables/files/file-system.js";
import { isSameFile } from "../../../tables/files/same-file.js";
import { inParallel } from "../../../tables/table-files.js";
import { baseNameOf, METADATA_FOLDER, METADATA_NAME, type MetadataVersion, openMetadataFile } from "./metadata-file.js";
import type { Versions } from "./newest.js";

export const HINT_NAME = "version-hint.text";

const SUFFIXES = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];
const PLAIN_NAME = /^v(\d{1,15})(?:\.gz)?\.metadata\.json(?:\.gz)?$/;
const UNIQUE_NAME = /^(\d{1,15})-/;
const FIRST_PREFIX = "00000-";
const MAX_HINT_BYTES = 1024;
/** Past this many versions after the hint, a listing is cheaper. */
const MAX_PROBES = 8;
/** More files than this with one number are not the trace of a lost race. */
const MAX_RIVALS = 8;

const numberIn = (pattern: RegExp, { path }: ListedFile): number => Number(pattern.exec(baseNameOf(path))?.[1] ?? NaN);

export class IcebergFolder implements Versions<MetadataVersion> {
  private readonly metadataFolder: string;
  /** The paths of the files numbered 0 when a version was last chosen from a listing. */
  private firsts = new Set<string>();

  constructor(
    private readonly files: FileSystem,
    private readonly folder: string,
  ) {
    this.metadataFolder = `${folder}/${METADATA_FOLDER}`;
  }

  async isNewest({ file }: MetadataVersion): Promise<boolean> {
    const plain = numberIn(PLAIN_NAME, file);
    if (Number.isNaN(plain)) return (await this.isLastOfUnique(file)) && !(await this.hasNewFirst());
    return !(await this.plainVersion(plain + 1)) && isSameFile(await this.files.stat(file.path), file);
  }

  async load(earlier: MetadataVersion | undefined): Promise<MetadataVersion> {
    const open = async (file: ListedFile): Promise<MetadataVersion> =>
      file.path === earlier?.file.path && isSameFile(file, earlier.file) ? earlier : openMetadataFile(this.files, file);
    const hint = await this.readHint();
    const probed = await this.probeFrom(hint);
    return probed ? open(probed) : this.chooseListed(hint, open);
  }

  /** Such as `7`, or a file's name with or without its suffix. */
  private async readHint(): Promise<string> {
    const range = { offset: 0, length: MAX_HINT_BYTES };
    const bytes = await this.files.read(`${this.metadataFolder}/${HINT_NAME}`, range).catch(unless("corrupt"));
    return stemOf(new TextDecoder().decode(bytes).trim());
  }

  /** The hint is written after the commit, so it may lag. Undefined if it is of no use. */
  private async probeFrom(hint: string): Promise<ListedFile | undefined> {
    const first = Number(/^v?(\d{1,15})$/.exec(hint)?.[1] ?? NaN);
    let newest: ListedFile | undefined;
    for (let version = first; version <= first + MAX_PROBES; version++) {
      const file = await this.plainVersion(version);
      if (!file) return newest;
      newest = file;
    }
    return undefined;
  }

  private async plainVersion(version: number): Promise<ListedFile | undefined> {
    const found = await inParallel(SUFFIXES, (suffix) =>
      this.files.stat(`${this.metadataFolder}/v${version}${suffix}`),
    );
    return found.find(Boolean);
  }

  /** Lists only from the file's own number to the next, which is one request. */
  private async isLastOfUnique(known: ListedFile): Promise<boolean> {
    const digits = UNIQUE_NAME.exec(baseNameOf(known.path))?.[1];
    if (digits === undefined) return false;
    const next = String(Number(digits) + 1).padStart(digits.length, "0");
    if (next.length > digits.length) return false;
    let isThere = false;
    for await (const file of this.files.list(this.metadataFolder, `${this.metadataFolder}/${digits}-`)) {
      const name = baseNameOf(file.path);
      if (name >= `${next}.`) break;
      if (!METADATA_NAME.test(name) || !(numberIn(UNIQUE_NAME, file) >= Number(digits))) continue;
      if (file.path !== known.path) return false;
      isThere = true;
    }
    return isThere;
  }

  /** A table that is made over the files of a dropped one begins at 0 again. One request. */
  private async hasNewFirst(): Promise<boolean> {
    for await (const file of this.files.list(this.metadataFolder, `${this.metadataFolder}/${FIRST_PREFIX}`)) {
      const name = baseNameOf(file.path);
      if (!name.startsWith(FIRST_PREFIX)) break;
      if (METADATA_NAME.test(name) && !this.firsts.has(file.path)) return true;
    }
    return false;
  }

  private async chooseListed(
    hint: string,
    open: (file: ListedFile) => Promise<MetadataVersion>,
  ): Promise<MetadataVersion> {
    const all: ListedFile[] = [];
    for await (const file of this.files.list(this.metadataFolder)) {
      const name = file.path.slice(this.metadataFolder.length + 1);
      if (METADATA_NAME.test(name) && !/^\.|\//.test(name)) all.push(file);
    }
    if (all.length === 0) throw new SeracError("not_found", `there is no metadata file in "${this.metadataFolder}"`);

    const numbered = [...highest(all, PLAIN_NAME), ...highest(all, UNIQUE_NAME)];
    const leaders = numbered.length > 0 ? numbered : all;
    if (leaders.length > MAX_RIVALS) throw this.ambiguous(leaders);
    const versions = await inParallel(leaders, open);
    // A table that passed into a catalog, or out of one, starts its numbers again.
    const replaced = new Set(
      versions.flatMap(({ table }) =>
        table.metadata["metadata-log"].map((entry) => baseNameOf(entry["metadata-file"])),
      ),
    );
    const last = versions.filter(({ file }) => !replaced.has(baseNameOf(file.path)));
    const chosen = last.length === 1 ? last[0] : last.find(({ file }) => stemOf(file.path) === hint);
    if (!chosen) throw this.ambiguous((last.length > 0 ? last : versions).map(({ file }) => file));
    const firsts = all.filter((file) => numberIn(UNIQUE_NAME, file) === 0);
    await this.checkNoLaterTable(chosen, firsts);
    this.firsts = new Set(firsts.map(({ path }) => path));
    return chosen;
  }

  /** A table that was dropped and made again in one folder may have lower numbers than the dropped one left. */
  private async checkNoLaterTable(chosen: MetadataVersion, firsts: readonly ListedFile[]): Promise<void> {
    if (firsts.length < 2) return;
    const latest = firsts.toSorted((a, b) => (b.modifiedAtMs ?? 0) - (a.modifiedAtMs ?? 0)).slice(0, MAX_RIVALS);
    const own = chosen.table.metadata;
    for (const { file, table } of await inParallel(latest, (file) => openMetadataFile(this.files, file))) {
      const isOther = table.metadata["table-uuid"] !== own["table-uuid"];
      if (isOther && table.metadata["last-updated-ms"] > own["last-updated-ms"])
        throw this.ambiguous([chosen.file, file]);
    }
  }

  private ambiguous(rivals: readonly ListedFile[]): SeracError {
    const names = rivals.slice(0, 3).map(({ path }) => quote(baseNameOf(path)));
    return new SeracError(
      "invalid",
      `the newest version of the table at "${this.folder}" is ambiguous: it could be ${names.join(" or ")}; ` +
        "give the path of the metadata file, or read the table through its catalog",
    );
  }
}

function stemOf(path: string): string {
  return baseNameOf(path).replace(/(?:\.gz)?\.metadata\.json(?:\.gz)?$/, "");
}

function highest(files: readonly ListedFile[], pattern: RegExp): ListedFile[] {
  const top = files.reduce((top, file) => Math.max(top, numberIn(pattern, file) || 0), 0);
  return files.filter((file) => numberIn(pattern, file) === top);
}
