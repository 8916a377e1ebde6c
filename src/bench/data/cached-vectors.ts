import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { VectorFile } from "./dataset.js";
import { type Blocks, rawBytes, writeVectorFile } from "./vector-file.js";

/**
 * The first `count` vectors of a sequence that is always the same, and that has `folder` to itself. `make` is called
 * only if no file there is long enough.
 */
export async function cachedVectors(
  folder: string,
  { count, dimension }: Omit<VectorFile, "path">,
  make: () => Blocks | Promise<Blocks>,
): Promise<VectorFile> {
  const path = (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.endsWith(".f32"))
    .map((name) => join(folder, name))
    .find((each) => statSync(each).size >= rawBytes({ count, dimension }));
  if (path) return { path, count, dimension };
  return writeVectorFile(join(folder, `${count}.f32`), dimension, await make());
}
