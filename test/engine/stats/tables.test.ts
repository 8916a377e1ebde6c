import { expect, it } from "vitest";
import { DOCS } from "../test-node.js";
import { indexedNode } from "../test-service.js";
import { bytesAt, checkedStats } from "./stored-sizes.js";

it("tables count in the store's total, and in no factor", async () => {
  const engine = await indexedNode();
  await engine.put(DOCS, [{ key: "a", vector: [1, 2, 3, 4] }]);
  const before = await checkedStats(engine);
  expect(before.tables).toBeUndefined();

  const table = { bucket: "lake", table: "crm.customers" };
  await engine.lakehouse.tables.create({ ...table, columns: ["id long"] });
  await engine.lakehouse.tables.append({ ...table, rows: [{ id: 1 }] });
  const { tables, total } = await checkedStats(engine);
  expect(tables?.storedBytes).toBe(await bytesAt(engine, /^(witnesses\/)?tables\//));
  expect(total.storedBytes).toBe(before.total.storedBytes + tables!.storedBytes);
  expect(total.factor).toBe(before.total.factor);
});
