import { ANYONE, type Caller } from "../../access/caller.js";
import {
  isAbovePolicies,
  isAtLocations,
  isDenied,
  type Need,
  NO_POLICY,
  refusalOf,
  type Standing,
} from "../../access/rights.js";
import { SeracError } from "../../base/errors.js";
import type { MaybePromise } from "../../base/maybe-promise.js";
import type { Engine } from "../../engine/engine.js";
import type { TableSource } from "../../engine/lakehouse/sources/table-source.js";
import { parseTableName } from "../../tables/catalog/names.js";
import type { PlaceUse } from "../../tables/catalog/reach.js";
import { Owners } from "./owners.js";
import { Standings } from "./standings.js";

/** What all the decisions of one server share. */
export class Authority {
  readonly standings: Standings;
  readonly owners: Owners;
  private readonly views = new WeakMap<Caller, Engine>();

  constructor(private readonly engine: Engine) {
    this.standings = new Standings(engine);
    this.owners = new Owners(engine);
  }

  /** The same object for as long as the caller's is. */
  viewOf(caller: Caller): Engine {
    if (caller === ANYONE) return this.engine;
    let view = this.views.get(caller);
    if (!view) {
      const permit = new Permit(this, caller);
      const checkTable = (source: TableSource): Promise<void> => permit.demand([needToRead(source)]);
      this.views.set(caller, (view = this.engine.viewedBy({ restriction: caller.restriction, checkTable })));
    }
    return view;
  }
}

export function needToRead(source: TableSource): Need {
  if (!("bucket" in source)) return { action: "serac:UseServerCredentials" };
  return { action: "s3tables:GetTableData", bucket: source.bucket, table: parseTableName(source.bucket, source.table) };
}

/** What one caller may do. It is a handler's only way to the engine. */
export class Permit {
  /** `onNeed` hears of each demand's first need, and of the one that is refused. */
  constructor(
    readonly authority: Authority,
    readonly caller: Caller,
    private readonly onNeed?: (need: Need, isRefused: boolean) => void,
  ) {}

  /** With the caller's labels and filters, and with its rights on the tables that a query names. */
  get engine(): Engine {
    return this.authority.viewOf(this.caller);
  }

  /** The server has no keys, and the request has not narrowed itself. */
  get allowsAll(): boolean {
    return this.caller === ANYONE;
  }

  /** Throws "forbidden" unless each is allowed. */
  async demand(needs: readonly Need[]): Promise<void> {
    if (needs[0]) this.onNeed?.(needs[0], false);
    if (this.allowsAll) return;
    for (const need of needs) {
      const refusal = await this.refusalOf(need);
      if (refusal === undefined) continue;
      this.onNeed?.(need, true);
      throw new SeracError("forbidden", refusal);
    }
  }

  /** Before the server is made to use the files below a location, which it would do with its own credentials. */
  readonly admit = async (location: string, use: PlaceUse): Promise<void> => {
    if (!this.allowsAll) await this.demand(await this.authority.owners.ofLocation(location, use));
  };

  async allows(need: Need): Promise<boolean> {
    return (await this.refusalOf(need)) === undefined;
  }

  /** Whether a listing shows an item: if the caller may describe it, or may have the whole listing and is not denied it. */
  async shows(describing: Need, listing?: Need): Promise<boolean> {
    if (await this.allows(describing)) return true;
    if (!listing || !(await this.allows(listing))) return false;
    return !isDenied(this.caller, describing, await this.standingOf(describing));
  }

  async refusalOf(need: Need): Promise<string | undefined> {
    const { caller } = this;
    if (this.allowsAll) return undefined;
    if (caller.locations && !isAtLocations(caller.locations, need))
      return `these credentials are the catalog's, and reach only the files below ${caller.locations.join(" and ")}`;
    const behind = this.authority.owners.behind(need);
    if (!behind) return refusalOf(caller, need, await this.standingOf(need));
    if (caller.restriction) return "a caller with security labels or a tenant filter cannot read a table or its files";
    for (const other of await behind) {
      const refusal = refusalOf(caller, other, await this.standingOf(other));
      if (refusal !== undefined) return refusal;
    }
    return undefined;
  }

  private standingOf(need: Need): MaybePromise<Standing> {
    const { caller } = this;
    return caller.keyId === undefined || isAbovePolicies(caller, need) ? NO_POLICY : this.authority.standings.of(need);
  }
}
