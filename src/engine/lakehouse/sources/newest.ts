import pLimit from "p-limit";

export interface Versions<Version> {
  /** Cheap, since it is asked at every poll. A wrong "no" costs only a load. */
  isNewest(version: Version): Promise<boolean>;
  load(earlier: Version | undefined): Promise<Version>;
}

/** Keeps a table's newest version. A caller sees every commit made before its call, and callers share a load. */
export class Newest<Version> {
  private version: Version | undefined;
  private readonly inTurn = pLimit(1);

  constructor(private readonly versions: Versions<Version>) {}

  /** What was last loaded, if anything. */
  get known(): Version | undefined {
    return this.version;
  }

  async get(): Promise<Version> {
    const seen = this.version;
    if (seen && (await this.versions.isNewest(seen))) return seen;
    return this.inTurn(async () => {
      const { version } = this;
      if (version && version !== seen && (await this.versions.isNewest(version))) return version;
      return (this.version = await this.versions.load(version));
    });
  }
}
