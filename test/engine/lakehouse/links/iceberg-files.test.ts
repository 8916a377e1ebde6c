import { describe, expect, it, onTestFinished } from "vitest";
import { Links } from "../../../../src/engine/lakehouse/links/links.js";
import { standInModels } from "../../../support/stand-ins.js";
import { BuiltTable, field, parquetOf } from "../../../tables/scan/built-table.js";
import { DOCS, failure, testNode } from "../../test-node.js";
import { indexedRows, inOrder, newEmbedder, SOURCE } from "./model-table.js";

const FIELDS = [field(1, "id", "string"), field(2, "text", "string")];

async function linked(table: BuiltTable) {
  const engine = await testNode({ models: standInModels(newEmbedder()) });
  const { links: own, catalog } = engine.lakehouse;
  const links = new Links(own["context"], catalog, { read: async (_, use) => use(table.pin()) });
  onTestFinished(() => links.close());
  await links.link({ ...DOCS, source: SOURCE, text: "text", key: ["id"] });
  return { engine, sync: () => links.sync(DOCS) };
}

describe("a link to an Iceberg table", () => {
  it("reads a file again that was overwritten, and added again under its path", async () => {
    const table = new BuiltTable(FIELDS);
    const file = await table.data([["a", "old"]]);
    await table.commit(file);
    const { engine, sync } = await linked(table);
    await sync();

    await table.files.delete(file.file.file_path);
    await table.files.write(file.file.file_path, (await parquetOf(FIELDS, [["a", "new"]])).bytes);
    table.manifests = [];
    await table.commit(file);
    await sync();
    expect(await indexedRows(engine)).toEqual(inOrder([{ id: "a", text: "new" }]));
  });

  it("fails, and does not go round for ever, when a snapshot lists a file twice", { timeout: 20_000 }, async () => {
    const table = new BuiltTable(FIELDS);
    const file = await table.data([["a", "text"]]);
    await table.commit(file);
    const { sync } = await linked(table);
    await sync();
    table.manifests = [...table.manifests, ...table.manifests];
    await table.commit();
    await expect(sync()).rejects.toMatchObject(failure("corrupt", "more than once"));
  });
});
