// A root is never deleted, but a store can lose one, and its name would then pass for free. So each root has a witness,
// `witnesses/<its key>`, which is written just after it and says only that the root was made.
import { compareUtf8 } from "../base/utf8-order.js";
import { encodeCheckedJson } from "./checked-json.js";
import { pageLimit } from "./keys.js";
import type { ListOptions, Store } from "./store.js";

export const WITNESSES_PREFIX = "witnesses/";
const FORMAT_VERSION = 1;

export const witnessKey = (rootKey: string): string => WITNESSES_PREFIX + rootKey;

/** The root exists. */
export function writeWitness(store: Store, rootKey: string): Promise<void> {
  return store.put(witnessKey(rootKey), encodeCheckedJson(witnessKey(rootKey), FORMAT_VERSION, {}));
}

/** A page of the keys of the roots that were made under a prefix, lost ones included. */
export async function listRootPage(
  store: Store,
  prefix: string,
  { after, limit }: Pick<ListOptions, "after" | "limit"> = {},
): Promise<{ keys: string[]; truncated: boolean }> {
  const [roots, witnesses] = await Promise.all([
    store.list(prefix, { after, limit }),
    store.list(witnessKey(prefix), { after: after && witnessKey(after), limit }),
  ]);
  const pages = [
    { ...roots, keys: roots.objects.map(({ key }) => key) },
    { ...witnesses, keys: witnesses.objects.map(({ key }) => key.slice(WITNESSES_PREFIX.length)) },
  ];
  // Past the end of a page that goes on, the other page alone would leave keys out.
  const ends = pages.flatMap(({ truncated, keys }) => (truncated ? keys.slice(-1) : []));
  const keys = [...new Set(pages.flatMap((page) => page.keys))]
    .filter((key) => ends.every((end) => compareUtf8(key, end) <= 0))
    .sort(compareUtf8);
  const most = pageLimit({ limit });
  return { keys: keys.slice(0, most), truncated: ends.length > 0 || keys.length > most };
}

export async function* listRootKeys(store: Store, prefix: string): AsyncGenerator<string> {
  for (let after: string | undefined; ;) {
    const { keys, truncated } = await listRootPage(store, prefix, { after });
    yield* keys;
    if (!truncated) return;
    after = keys.at(-1);
  }
}
