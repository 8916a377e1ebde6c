import { quote, SeracError } from "../../../base/errors.js";
import type { IndexInfo } from "../../../vectors/catalog/indexes.js";
import type { VectorIndex } from "../../../vectors/vector-index.js";

/** Refuses a caller's write to an index that follows a table. An index is linked from its creation, or never. */
export async function checkNotLinked(index: VectorIndex): Promise<void> {
  if (index.root.attributes.link === undefined) return;
  // Another node may have unlinked or dropped it.
  await index.follower.refreshRoot();
  refuseIfLinked({ index: index.name.index, attributes: index.root.attributes });
}

/** For an index whose root has just been read. */
export function refuseIfLinked({ index, attributes }: Pick<IndexInfo, "index" | "attributes">): void {
  if (attributes.link === undefined) return;
  throw new SeracError(
    "conflict",
    `index ${quote(index)} follows a table, so only the table changes its rows; write to the table, or run "serac unlink"`,
  );
}
