import type { Engine } from "../../../src/engine/engine.js";
import type { CatalogTable } from "../../../src/tables/catalog/catalog.js";
import { removeOrphans } from "../../../src/tables/maintenance/orphan-files.js";
import { currentSchema, MAIN_BRANCH } from "../../../src/tables/table-metadata.js";
import { LAST_ADDED } from "../../../src/tables/updates/updates.js";
import { DataWriter } from "../../../src/tables/write/data-writer.js";
import { produceSnapshot } from "../../../src/tables/write/produce-snapshot.js";
import { pick } from "../draw.js";
import type { Operations } from "../scenario.js";
import { nameOf, NAMES, tableOf, type World } from "./world.js";

type Operation = (engine: Engine, world: World) => Promise<unknown>;

const schemaOf = (type: "int" | "string") => ({
  type: "struct" as const,
  "schema-id": 0,
  fields: [{ id: 1, name: "n", required: true, type }],
});

const hasNumbers = ({ metadata }: CatalogTable) => currentSchema(metadata).fields[0].type === "int";
const cellOf = (table: CatalogTable, row: number) => (hasNumbers(table) ? row : String(row));

const atWork = new WeakSet<Engine>();

/** One node's transactions may share a log entry, in which a later change of a name would hide an earlier one. */
function alone(operation: Operation): Operation {
  return async (engine, world) => {
    if (atWork.has(engine)) return;
    atWork.add(engine);
    await operation(engine, world).finally(() => atWork.delete(engine));
  };
}

export function createAt({ lakehouse }: Engine, world: World, name: string, location?: string) {
  return world.send({ kind: "create", names: [name] }, () =>
    lakehouse.catalog.createTable(nameOf(name), { schema: schemaOf("int"), location }),
  );
}

function freeName(world: World) {
  const taken = world.tablesAt(world.history.now).map(({ name }) => name.name);
  return NAMES.find((name) => !taken.includes(name)) ?? world.someName();
}

/** Where a live or a dropped table lies, or within that. */
const createAmongOthers: Operation = (engine, world) => {
  const { random } = world.cluster;
  const other = pick(random, world.tablesAt(Math.floor(world.history.now * random() ** 0.3)));
  world.hasOverlaps = true;
  return createAt(engine, world, freeName(world), other && other.location + pick(random, ["", "/data/inner"]));
};

const drop: Operation = ({ lakehouse }, world) => {
  const name = world.someName();
  return world.send({ kind: "drop", names: [name] }, () => lakehouse.catalog.dropTable(nameOf(name), { purge: true }));
};

const rename: Operation = ({ lakehouse }, world) => {
  const names = [world.someName(), freeName(world)];
  return world.send({ kind: "rename", names }, () => lakehouse.catalog.renameTable(nameOf(names[0]), nameOf(names[1])));
};

/** As Spark's REPLACE TABLE does: no rows, and another type under the same field id. */
const replace: Operation = ({ lakehouse: { catalog } }, world) => {
  const name = world.someName();
  return world.send({ kind: "replace", names: [name] }, async () => {
    const table = await catalog.loadTable(nameOf(name));
    await catalog.commit(table.record, {
      requirements: [{ type: "assert-last-assigned-field-id", "last-assigned-field-id": 1 }],
      updates: [
        { action: "remove-snapshot-ref", "ref-name": MAIN_BRANCH },
        { action: "add-schema", schema: schemaOf(hasNumbers(table) ? "string" : "int") },
        { action: "set-current-schema", "schema-id": LAST_ADDED },
      ],
    });
  });
};

function appending(
  send: (engine: Engine, world: World, name: string, n: number | string) => Promise<unknown>,
): Operation {
  return (engine, world) => {
    const [name, row] = [world.someName(), ++world.serial];
    return world.send({ kind: "append", names: [name], row }, async () =>
      send(engine, world, name, cellOf(await engine.lakehouse.catalog.loadTable(nameOf(name)), row)),
    );
  };
}

const append = appending(({ lakehouse }, _, name, n) => lakehouse.tables.append({ ...tableOf(name), rows: [{ n }] }));

const appendPart = appending(async (engine, { cluster }, name, n) => {
  const { part } = await engine.lakehouse.tables.stagePart({ ...tableOf(name), rows: [{ n }] });
  await cluster.linger(engine, 8000);
  await cluster.onAnyNode(({ lakehouse }) => lakehouse.tables.append({ ...tableOf(name), parts: [part] }));
});

/** As a client of the REST catalog's transactions does. */
const appendToSeveral: Operation = ({ lakehouse: { catalog } }, world) => {
  const { runtime } = catalog.context;
  const [spared, row] = [world.someName(), ++world.serial];
  const names = NAMES.filter((name) => name !== spared);
  const changeOf = async (name: string) => {
    const table = await catalog.loadTable(nameOf(name));
    const writer = new DataWriter({ ...table, runtime });
    await writer.write([[cellOf(table, row)]]);
    const { commit } = await produceSnapshot(table, runtime, { operation: "append", added: await writer.finish() });
    const schema = {
      type: "assert-current-schema-id",
      "current-schema-id": table.metadata["current-schema-id"],
    } as const;
    return { ...commit, requirements: [...commit.requirements, schema], table: { id: table.record.id } };
  };
  return world.send({ kind: "append", names, row }, async () =>
    catalog.commitAll(await Promise.all(names.map(changeOf))),
  );
};

const cleanOrphans: Operation = async ({ lakehouse: { catalog } }, world) =>
  removeOrphans(catalog, (await catalog.getTable(nameOf(world.someName()))).id, { olderThanHours: 24 });

export const OPERATIONS: Operations<World> = {
  "create a table": [3, alone((engine, world) => createAt(engine, world, freeName(world))), "essential"],
  "create a table among others": [1.5, alone(createAmongOthers)],
  "drop a table": [1.5, alone(drop)],
  "rename a table": [2, alone(rename)],
  "replace a table": [1.5, replace],
  "append to any table": [5, append, "essential"],
  "append a part": [3, appendPart],
  "append to several tables": [4, appendToSeveral],
  "clean any table's orphans": [1.5, cleanOrphans],
};
