// One root pointer lists every key. Its witness keeps the loss of the list from looking like a store without keys.
import { SeracError } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";
import { type Revision, RootPointer } from "../storage/root-pointer.js";
import type { Store } from "../storage/store.js";
import type { Grant } from "./caller.js";
import type { MasterKey } from "./master-key.js";

export const ACCESS_PREFIX = "access/";
export const KEYS_KEY = `${ACCESS_PREFIX}keys.json`;

export interface KeyRecord {
  readonly id: string;
  readonly name: string;
  readonly grants: readonly Grant[];
  readonly labels?: readonly string[];
  /** Each as JSON text, which keeps 64-bit integers exact. */
  readonly filters?: readonly string[];
  readonly requestsPerSecond?: number;
  readonly createdAtMs: number;
  readonly expiresAtMs?: number;
  /** A revoked key has no secret. Any other has it either plain or sealed. */
  readonly revokedAtMs?: number;
  readonly secret?: string;
  readonly sealedSecret?: string;
}

export interface KeyList {
  readonly keys: readonly KeyRecord[];
}

export class KeyFile {
  private readonly root: RootPointer<KeyList>;

  constructor(
    store: Store,
    runtime: Runtime,
    readonly masterKey: MasterKey | undefined,
  ) {
    this.root = new RootPointer(store, runtime, KEYS_KEY);
  }

  read(): Promise<Revision<KeyList> | undefined> {
    return this.root.read();
  }

  /** `change` may run more than once, and returns undefined to change nothing. */
  async update(change: (keys: readonly KeyRecord[]) => readonly KeyRecord[] | undefined): Promise<void> {
    await this.root.update((base) => {
      const keys = change(base?.value.keys ?? []);
      return keys && { keys };
    });
  }

  /** Undefined for a revoked key. */
  secretOf({ id, secret, sealedSecret }: KeyRecord): string | undefined {
    if (sealedSecret === undefined) return secret;
    const opened = this.masterKey?.open(id, sealedSecret);
    if (opened !== undefined) return opened;
    const problem = this.masterKey ? "another master key than the one given" : "a master key, and none is given";
    throw new SeracError(
      "unsupported",
      `the secrets in "${KEYS_KEY}" are sealed with ${problem}; set SERAC_MASTER_KEY or --master-key-file`,
    );
  }

  /** Under the present master key, if there is one. It throws if that does not open it, so no list gets two kinds. */
  sealed(key: KeyRecord): KeyRecord {
    const secret = this.secretOf(key);
    return secret === undefined || !this.masterKey
      ? key
      : { ...key, secret: undefined, sealedSecret: this.masterKey.seal(key.id, secret) };
  }
}
