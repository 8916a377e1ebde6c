import { allEnded } from "../base/all-ended.js";
import type { Runtime } from "../base/runtime.js";
import { CountingStore } from "./counting-store.js";
import { probeStore } from "./probe.js";
import { refuseNonStore } from "./store-marker.js";
import type { PutCondition, PutOutcome, Store } from "./store.js";

/** Probes a store before the first write to it. The probe proves conditions on writes, so reading need not wait for it. */
export class ProbedOnWrite extends CountingStore {
  private proof: Promise<void> | undefined;
  private readonly probe: () => Promise<void>;

  constructor(store: Store, runtime: Runtime) {
    super(store);
    this.probe = async () => void (await allEnded([refuseNonStore(store), probeStore(store, runtime)]));
  }

  override async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    await this.prove();
    return super.put(key, body);
  }

  override async putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
    await this.prove();
    return super.putIf(key, bytes, condition);
  }

  /** After a failure, the next write tries again. */
  private prove(): Promise<void> {
    return (this.proof ??= this.probe().catch((error: unknown) => {
      this.proof = undefined;
      throw error;
    }));
  }
}
