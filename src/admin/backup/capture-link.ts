import { allEnded } from "../../base/all-ended.js";
import { unless } from "../../base/errors.js";
import { LinkData } from "../../engine/lakehouse/links/link-data.js";
import type { LinkRecord } from "../../engine/lakehouse/links/link-record.js";
import type { MappedFile, MapPart } from "../../engine/lakehouse/links/row-map.js";
import type { Store } from "../../storage/store.js";
import type { Capture } from "./capture.js";
import type { Wanted } from "./copier.js";
import { inLanes } from "./in-lanes.js";
import type { ReadRoot } from "./roots.js";
import { plainFile } from "./wanted.js";

/** A link's record, and the row maps that it names. */
export async function captureLink(capture: Capture, id: string, record: ReadRoot<LinkRecord>): Promise<void> {
  const { source, runtime, parallel } = capture.context;
  const dataIn = (store: Store): LinkData => new LinkData({ store, runtime }, id);
  const data = dataIn(capture.copy);
  const partFile = ({ id: part, ends, directoryEnd }: MapPart): Wanted => ({
    ...plainFile(data.keyOf("rows", part), directoryEnd),
    isLeaf: true,
    async inspect(copy) {
      for (const block of await dataIn(copy).readEncoded("rows", part, 0, [...ends, directoryEnd]))
        data.decode("rows", part, block);
    },
  });
  const captureList = async (list: string): Promise<void> => {
    await capture.add(plainFile(data.keyOf("files", list)));
    const files = await data.read<MappedFile[]>("files", list);
    await capture.addAll(files.flatMap(({ parts }) => parts.map(partFile)));
  };
  // They only save embedding a text again.
  const captureSpares = async (): Promise<void> =>
    inLanes(await dataIn(source).idsOf("spares"), parallel, (spare) =>
      capture.add(plainFile(data.keyOf("spares", spare))).catch(unless("corrupt")),
    );

  const { serving, building } = record.value;
  // The maps of an abandoned copy are read no more, and may be the damage for which it was abandoned.
  const copies = [serving, building].flatMap((copy) => (copy && !copy.isAbandoned ? [copy] : []));
  const lists = copies.flatMap(({ files = [], inDoubt = [] }) => [files, inDoubt].flat());
  await allEnded([
    capture.keep(record.key, record.bytes),
    ...lists.map((list) => capture.attempt(() => captureList(list), true)),
    copies.some(({ inDoubt }) => inDoubt !== undefined) && captureSpares(),
  ]);
}
