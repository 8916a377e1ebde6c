import pLimit from "p-limit";
import type { Store } from "../../storage/store.js";
import { listRootPage } from "../../storage/witness.js";
import { ROOT_SUFFIX } from "../layout.js";

export interface NamePageRequest {
  readonly prefix?: string;
  /** Start after this name. */
  readonly after?: string;
  readonly limit: number;
}

export interface NamePage<T> {
  readonly items: T[];
  /** Pass it as `after` for the next page; undefined on the last. */
  readonly next: string | undefined;
}

const PARALLEL_READS = 32;
const NAME_CHARACTERS = /^[a-z0-9.-]{0,63}$/;

/** Pages through the roots in a folder. `read` gives undefined for one that is a tombstone. */
export async function listRoots<T>(
  store: Store,
  folder: string,
  { prefix = "", after, limit }: NamePageRequest,
  read: (name: string) => Promise<T | undefined>,
): Promise<NamePage<T>> {
  const found: { name: string; item: T }[] = [];
  let afterKey = after === undefined ? undefined : folder + after + ROOT_SUFFIX;
  // One more than the page holds, to tell whether another follows.
  for (let more = NAME_CHARACTERS.test(prefix); more && found.length <= limit;) {
    const page = await listRootPage(store, folder + prefix, {
      after: afterKey,
      limit: Math.min(1000, Math.max(limit + 1, PARALLEL_READS)),
    });
    const names = page.keys
      .map((key) => key.slice(folder.length, -ROOT_SUFFIX.length))
      .filter((name) => name.startsWith(prefix));
    const items = await pLimit(PARALLEL_READS).map(names, read);
    items.forEach((item, i) => item !== undefined && found.push({ name: names[i]!, item }));
    afterKey = page.keys.at(-1);
    more = page.truncated;
  }
  return {
    items: found.slice(0, limit).map(({ item }) => item),
    next: found.length > limit ? found[limit - 1]!.name : undefined,
  };
}
