import { Keyring } from "../../access/keyring.js";
import { MasterKey } from "../../access/master-key.js";
import { systemRuntime } from "../../base/runtime.js";
import { openStore } from "../../storage/open-store.js";
import { ProbedOnWrite } from "../../storage/probed-on-write.js";
import { refuseNonStore } from "../../storage/store-marker.js";
import { s3OptionsOf } from "../engine-options.js";
import type { StoreFlags } from "../flags.js";
import { masterKeyOf } from "../master-key.js";

/** A store's keys without an engine, so that to read them makes no folder and no cache. */
export async function withKeyring<Result>(
  flags: StoreFlags,
  work: (keys: Keyring) => Promise<Result>,
): Promise<Result> {
  const text = masterKeyOf(flags);
  const masterKey = text === undefined ? undefined : new MasterKey(text);
  const store = new ProbedOnWrite(await openStore(flags.store, s3OptionsOf(flags)), systemRuntime);
  try {
    await refuseNonStore(store);
    return await work(new Keyring({ store, runtime: systemRuntime }, masterKey));
  } finally {
    await store.close();
  }
}
