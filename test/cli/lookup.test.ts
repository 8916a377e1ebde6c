import { expect, test } from "vitest";
import { formatHits } from "../../src/cli/format-hits.js";
import { parseLookup } from "../../src/cli/lookup-flag.js";
import { Service } from "../../src/engine/service.js";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { runSerac } from "./run-serac.js";

const GOLD = "customer IN (SELECT id FROM crm.küsten WHERE tier = 'gold')";

async function served() {
  const server = await testServer();
  const [index, table] = [
    { bucket: "shop", index: "docs" },
    { bucket: "shop", table: "crm.küsten" },
  ];
  await new Service(server.engine).createIndex({ ...index, dimension: 1 });
  await server.engine.put(
    index,
    [1, 2].map((customer) => ({ key: `t${customer}`, vector: [1], metadata: { customer } })),
  );
  const { tables } = server.engine.lakehouse;
  await tables.create({ ...table, columns: ["id long, tier string, account long"] });
  const { snapshot } = await tables.append({ ...table, rows: [{ id: 1, tier: "gold", account: 2n ** 62n + 1n }] });
  return { url: server.url, snapshot };
}

test("--lookup takes words or JSON", () => {
  const lookup = { table: "crm.customers", field: "customer", column: "id", select: ["a", "b.c"], as: "c", all: true };
  expect(parseLookup("crm.customers ON customer = id select a, b.c as c all")).toEqual(lookup);
  expect(parseLookup(JSON.stringify(lookup))).toEqual(lookup);
  expect(parseLookup("crm.customers on id")).toEqual({ table: "crm.customers", field: "id" });
  for (const text of ["crm.customers", '{"table":"a.b"}', "{"])
    expect(() => parseLookup(text)).toThrow("<table> on <field>");
});

test("a table of hits lists the rows of a lookup, and leaves a blank for none", () => {
  const hits = [[], [{ n: 1 }, { n: 2 }]].map((rows, at) => ({ key: `k${at}`, metadata: {}, lookup: { t: rows } }));
  expect(formatHits(hits, 80).text).toMatch(/^# +key +t\.n\n.*\n1 +k0 *\n2 +k1 +1, 2\n$/);
});

test("serac query shows looked-up columns, the snapshot and what was read", async () => {
  const { url, snapshot } = await served();
  const flags = ["--where", GOLD, "--lookup", "crm.küsten on customer=id select account", "--explain"];
  const { code, stdout, stderr } = await runSerac(["query", "--index", "shop/docs", "--endpoint", url, ...flags], {
    cwd: testFolder(),
  });
  expect([code, stderr]).toEqual([0, `Read table "shop/crm.küsten" at snapshot ${snapshot}.\n`]);
  expect(stdout).toMatch(/^# +key +küsten\.account +customer\n.*\n1 +t1 +4611686018427387905 +1\n\n/);
  expect(stdout).toMatch(/shop\/crm\.küsten +subquery +1\/1 +1\/1 +1 +1\nshop\/crm\.küsten +lookup /);
});

test("an export names its tables' snapshots in a header", async () => {
  const { url, snapshot } = await served();
  const response = await fetch(`${url}/v1/indexes/shop/docs/export`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ where: GOLD }),
  });
  await response.arrayBuffer();
  expect(JSON.parse(response.headers.get("serac-tables")!)).toEqual({ "shop/crm.küsten": snapshot });
});
