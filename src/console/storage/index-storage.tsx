import type { JSX } from "preact";
import type { IndexViewProps } from "../indexes/known-index.js";
import { useLoad } from "../loading/use-load.js";
import { Card } from "../parts/page.js";
import { Loaded, Warnings } from "../parts/states.js";
import { serac } from "../serac.js";
import { Split, Totals } from "./split.js";

export function IndexStorage({ index }: IndexViewProps): JSX.Element {
  const stats = useLoad((signal) => serac.stats(index.name, { signal }), []);
  return (
    <Loaded load={stats} label="Measuring…">
      {({ total, price, indexes, warnings }) => (
        <>
          <Warnings warnings={warnings} />
          <Totals total={total} price={price} />
          <Card title="What the bytes are for">
            <Split pieces={indexes.map(({ parts }) => parts)} />
          </Card>
        </>
      )}
    </Loaded>
  );
}
