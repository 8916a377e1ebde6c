import pLimit from "p-limit";
import { corrupt } from "../../base/errors.js";
import { LinkData } from "../../engine/lakehouse/links/link-data.js";
import type { LinkPointer } from "../../engine/lakehouse/links/link-record.js";
import type { MappedFile } from "../../engine/lakehouse/links/row-map.js";
import { RootPointer } from "../../storage/root-pointer.js";
import type { VectorContext } from "../../vectors/context.js";
import { linkKey } from "../../vectors/layout.js";
import { PARALLEL_CHECKS, type Pass } from "./inspection.js";

export function linkPointerOf({ store, runtime }: VectorContext, id: string): LinkPointer {
  return new RootPointer(store, runtime, linkKey(id), { mayBeDeleted: true });
}

/** The record of a link that an index's root names, and its row maps. */
export async function checkLink(pass: Pass, context: VectorContext, id: string): Promise<void> {
  const pointer = linkPointerOf(context, id);
  const record = await pass.open(pointer.key, "link record", async () => {
    const stored = await pointer.read();
    if (!stored) throw corrupt(pointer.key, "is missing");
    return stored.value;
  });
  if (!record || record.isEnded) return;
  const data = new LinkData(context, id);
  const lists = [record.serving, record.building].flatMap((copy) =>
    !copy || copy.isAbandoned ? [] : [copy.files, copy.inDoubt],
  );
  for (const list of lists) {
    if (list === undefined) continue;
    const files = await pass.open(data.keyOf("files", list), "row map", () => data.read<MappedFile[]>("files", list));
    await pLimit(PARALLEL_CHECKS).map(
      files?.flatMap(({ parts }) => parts) ?? [],
      ({ id: part, ends, directoryEnd }) => {
        const key = data.keyOf("rows", part);
        return pass.check(key, "row map", async () => {
          await pass.inspection.checkSize(key, directoryEnd);
          if (pass.inspection.quick) return;
          for (const block of await data.readEncoded("rows", part, 0, [...ends, directoryEnd]))
            data.decode("rows", part, block);
          pass.inspection.count(0, directoryEnd);
        });
      },
    );
  }
}
