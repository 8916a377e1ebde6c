import type { FileSystem } from "./file-system.js";
import { canonicalPath } from "./paths.js";

/** Several file systems as one. `route` chooses among them, and throws to refuse a path. */
export function routedFiles(route: (path: string) => FileSystem): FileSystem {
  return {
    read: async (path, range) => route(path).read(path, range),
    stat: async (path) => route(path).stat(path),
    write: async (path, bytes) => route(path).write(path, bytes),
    async *list(folder, after) {
      yield* route(folder).list(folder, after);
    },
    delete: async (path) => route(path).delete(path),
    canonical: canonicalPath,
  };
}
