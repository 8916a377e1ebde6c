import type { Runtime } from "../../base/runtime.js";
import type { ObjectStore } from "../../objects/object-store.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import type { Documents } from "../documents.js";
import type { ModelSource } from "../embedding.js";
import type { IndexAccess } from "../index-access.js";

/** What the embedding policies of one node share. */
export interface PolicyContext {
  readonly runtime: Runtime;
  readonly objects: ObjectStore;
  readonly documents: Documents;
  readonly access: IndexAccess;
  readonly models: ModelSource;
}

export interface BucketContext extends PolicyContext {
  readonly bucket: string;
  readonly ledger: Ledger;
}

/** For background work, which acts on what this node has seen, and is woken when it sees more. */
export const AS_KNOWN = { maxStalenessMs: Infinity };
