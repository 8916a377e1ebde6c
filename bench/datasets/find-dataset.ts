import { existsSync } from "node:fs";
import { join } from "node:path";
import { CACHE_FOLDER } from "../paths.js";

const USUAL_ROOTS = [join(CACHE_FOLDER, "datasets"), "/usr/share/datasets"];

/** The folder that has a data set's files. `given` holds them, or a subfolder called `name` that does. */
export function findDataset(name: string, files: readonly string[], given = process.env.SERAC_DATASETS): string {
  const roots = [...(given ? [given] : []), ...USUAL_ROOTS];
  const found = roots
    .flatMap((root) => [join(root, name), root])
    .find((each) => files.every((file) => existsSync(join(each, file))));
  if (found) return found;
  throw new Error(
    `${name} is in none of ${roots.join(", ")}. Run .ci/install-datasets --bench, or set SERAC_DATASETS to a ` +
      `folder whose ${name}/ holds ${files.join(", ")}; docs/benchmark.md says where to get them`,
  );
}
