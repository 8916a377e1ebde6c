import { corrupt, quote, refuse } from "../../base/errors.js";
import { listAll, type Store } from "../../storage/store.js";
import type { FileSystem } from "./file-system.js";
import { canonicalFolder, canonicalPath } from "./paths.js";

/** The objects of a store, as files below its URL. */
export function storeFiles(store: Store): FileSystem {
  const root = `${store.url}/`;
  const keyOf = (path: string): string => {
    const canonical = canonicalPath(path);
    if (!canonical.startsWith(root)) refuse(`${quote(path)} is outside the store at ${quote(store.url)}`);
    return canonical.slice(root.length);
  };
  return {
    async read(path, range) {
      const object = await store.get(keyOf(path), range);
      if (!object) throw corrupt(path, "is missing");
      return object.bytes;
    },
    async stat(path) {
      const found = await store.head(keyOf(path));
      return found && { path, sizeBytes: found.size, modifiedAtMs: found.modifiedAtMs };
    },
    write: async (path, bytes) => store.put(keyOf(path), bytes),
    async *list(folder, after) {
      const objects = listAll(store, keyOf(`${canonicalFolder(folder)}/`), after && keyOf(after), true);
      for await (const { key, size, modifiedAtMs } of objects)
        yield { path: root + key, sizeBytes: size, modifiedAtMs };
    },
    delete: async (path) => store.delete(keyOf(path)),
    canonical: canonicalPath,
  };
}
