import { hasCode, refuse, SeracError } from "../base/errors.js";
import type { MaybePromise } from "../base/maybe-promise.js";
import type { Runtime } from "../base/runtime.js";
import { lostRoot } from "../storage/root-pointer.js";
import type { Store } from "../storage/store.js";
import { ANYONE, type Caller } from "./caller.js";
import { isKeyId } from "./credentials.js";
import { checkMayManage, findKey, type KeyWishes, newKey, withKey, withRevoked } from "./key-changes.js";
import { KeyFile, type KeyRecord, KEYS_KEY } from "./key-file.js";
import { type Identity, KnownKeys } from "./known-keys.js";
import type { MasterKey } from "./master-key.js";
import { keyIdOfToken, mintToken, type Token, type TokenWishes } from "./tokens.js";

/** No request is judged by a reading of the keys that began longer than this before it came. */
export const REVOCATION_MS = 5000;
const REFRESH_MS = 2000;
/** Requests with unknown ids cause no more readings than this allows. */
const MIN_PAUSE_MS = 200;
/** A store that is away may take a minute to say so. */
const PATIENCE_MS = 10_000;
const STALE_PATIENCE_MS = 1000;

/** A store's keys, as one node knows them. */
export class Keyring {
  /** Once true it stays so, whatever becomes of the list. */
  isRequired = false;
  /** Why the latest reading failed, if it did. */
  failure: unknown;
  private readonly file: KeyFile;
  private known = new KnownKeys([], () => undefined);
  private etag: string | undefined;
  /** Readings are numbered as they begin, so that a slow one never undoes a later one. */
  private readings = 0;
  private readingsBeforeChange = 0;
  private adopted = { reading: 0, begunAtMs: -Infinity };
  private lastBegunAtMs = -Infinity;
  private nextReading: Promise<void> | undefined;
  private readonly runtime: Runtime;

  constructor({ store, runtime }: { readonly store: Store; readonly runtime: Runtime }, masterKey?: MasterKey) {
    this.runtime = runtime;
    this.file = new KeyFile(store, runtime, masterKey);
  }

  /** A server's first reading. It throws if the store has keys that cannot be used. */
  load(): Promise<void> {
    return this.read();
  }

  /** Reads the keys in the background, so that no request has to wait for them. Returns a function that stops it. */
  watch(onFailure: (error: unknown) => void): () => void {
    let hasFailed = false;
    let isStopped = false;
    const look = async (): Promise<void> => {
      try {
        await this.read();
        hasFailed = false;
      } catch (error) {
        if (!hasFailed && !isStopped) onFailure(error);
        hasFailed = true;
      }
      if (!isStopped) cancel = this.runtime.clock.schedule(REFRESH_MS, () => void look());
    };
    let cancel = this.runtime.clock.schedule(REFRESH_MS, () => void look());
    return () => {
      isStopped = true;
      cancel();
    };
  }

  /**
   * Undefined for an unknown or revoked key. It waits for the store, and fails with it, if the keys are stale or lack this
   * one. `toleratesStale` is for what must answer while the store is away.
   */
  identify(accessKeyId: string, sessionToken?: string, toleratesStale = false): MaybePromise<Identity | undefined> {
    const keyId = sessionToken === undefined ? accessKeyId : keyIdOfToken(sessionToken);
    if (!isKeyId(keyId)) return undefined;
    const ageMs = this.runtime.clock.now() - this.adopted.begunAtMs;
    const isFresh = ageMs >= 0 && ageMs <= REVOCATION_MS && this.adopted.reading > this.readingsBeforeChange;
    const isKnown = this.known.knows(keyId);
    if (isFresh && isKnown) return this.known.identify(accessKeyId, sessionToken);
    const reading =
      toleratesStale && isKnown
        ? this.within(STALE_PATIENCE_MS, this.readSoon()).catch(() => {})
        : this.within(PATIENCE_MS, this.readSoon());
    return reading.then(() => this.known.identify(accessKeyId, sessionToken));
  }

  async create(wishes: KeyWishes, maker = ANYONE): Promise<KeyRecord & { secret: string }> {
    const key = newKey(wishes, maker, this.runtime.clock.now());
    await this.change((keys) => withKey(keys, key).map((each) => this.file.sealed(each)));
    this.isRequired = true;
    return { ...this.file.sealed(key), secret: key.secret };
  }

  /** Seals every secret under the first master key. Returns how many there are. */
  async seal(): Promise<number> {
    if (!this.file.masterKey) refuse("there is no master key to seal with; set SERAC_MASTER_KEY or --master-key-file");
    let count = 0;
    await this.change((keys) => {
      count = keys.filter(({ revokedAtMs }) => revokedAtMs === undefined).length;
      return count > 0 ? keys.map((key) => this.file.sealed(key)) : undefined;
    });
    return count;
  }

  async list(caller = ANYONE): Promise<readonly KeyRecord[]> {
    checkMayManage(caller);
    const latest = await this.file.read();
    return latest?.value.keys ?? [];
  }

  /** It needs no master key, and may be repeated. */
  async revoke(idOrName: string, caller = ANYONE): Promise<KeyRecord> {
    checkMayManage(caller);
    let revoked: KeyRecord | undefined;
    await this.change((keys) => {
      const key = findKey(keys, idOrName);
      const revokedAtMs = key.revokedAtMs ?? Math.floor(this.runtime.clock.now());
      revoked = { ...key, revokedAtMs, secret: undefined, sealedSecret: undefined };
      return key.revokedAtMs === undefined ? withRevoked(keys, revoked) : undefined;
    });
    return revoked!;
  }

  /** `maker` is a caller that this keyring has identified. */
  mint(maker: Caller, wishes: TokenWishes = {}): Token {
    if (maker.keyId === undefined) {
      throw new SeracError(
        "invalid",
        'a token comes from a key, and this caller has none; "serac key create" makes one',
      );
    }
    const key = this.known.key(maker.keyId);
    if (!key) throw new SeracError("forbidden", "the key has been revoked");
    return mintToken(key, maker, wishes, this.runtime.clock.now());
  }

  /** On this node a change holds at once: if the reading after it fails, the next request has to repeat that. */
  private async change(change: Parameters<KeyFile["update"]>[0]): Promise<void> {
    try {
      await this.file.update(change);
    } finally {
      this.readingsBeforeChange = this.readings;
      await this.read().catch(() => {});
    }
  }

  private within(ms: number, reading: Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      const late = (): void => reject(new SeracError("unavailable", `the store gave no answer in ${ms} ms`));
      reading.then(resolve, reject).finally(this.runtime.clock.schedule(ms, late));
    });
  }

  /** Joins a reading that is yet to begin, since one that is under way may have missed a new key. */
  private readSoon(): Promise<void> {
    const { clock } = this.runtime;
    const pauseMs = Math.min(MIN_PAUSE_MS, this.lastBegunAtMs + MIN_PAUSE_MS - clock.now());
    const begin = (): Promise<void> => {
      this.nextReading = undefined;
      this.lastBegunAtMs = clock.now();
      return this.read();
    };
    return this.nextReading ?? (pauseMs > 0 ? (this.nextReading = clock.sleep(pauseMs).then(begin)) : begin());
  }

  private async read(): Promise<void> {
    const begun = { reading: ++this.readings, begunAtMs: this.runtime.clock.now() };
    const wasRequired = this.isRequired;
    try {
      const latest = await this.file.read();
      if (begun.reading < this.adopted.reading) return;
      if (latest) this.isRequired = true;
      else if (wasRequired) throw lostRoot(KEYS_KEY);
      if (latest && latest.etag !== this.etag) {
        this.known = new KnownKeys(latest.value.keys, (key) => this.file.secretOf(key));
        this.etag = latest.etag;
      }
      this.adopted = begun;
      this.failure = undefined;
    } catch (error) {
      // A list that cannot be understood is a list all the same.
      if (hasCode(error, "corrupt") || hasCode(error, "unsupported")) this.isRequired = true;
      this.failure = error;
      throw error;
    }
  }
}
