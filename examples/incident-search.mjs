// Incidents like this one, for one customer, between two dates. It uses the embedded library, so it needs no server.
//
//   node examples/incident-search.mjs ["what happened" [customer [first day [last day]]]]
/* global console, process, URL */
import { readFile } from "node:fs/promises";
import { open } from "serac";

const [text = "database ran out of connections", customer = "acme", first = "2026-01-01", last = "2026-03-31"] =
  process.argv.slice(2);

const lines = await readFile(new URL("../samples/incidents.jsonl", import.meta.url), "utf8");
const rows = lines
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .map(({ id, text, ...metadata }) => ({ key: id, text, metadata }));

const serac = await open({ store: "./serac-data" });
try {
  const incidents = { bucket: "examples", index: "incidents" };
  await serac.createIndex({ ...incidents, schema: { columns: [{ name: "opened", type: "date" }] } }).catch((error) => {
    if (error.code !== "conflict") throw error; // An earlier run made it.
  });
  await serac.upsert({ ...incidents, rows });

  const { hits } = await serac.query({
    ...incidents,
    text,
    where: "customer = :customer AND opened BETWEEN :first AND :last",
    params: { customer, first, last },
    topK: 3,
  });
  console.log(`Incidents of ${customer} from ${first} to ${last}, most like "${text}":`);
  for (const { key, metadata } of hits) console.log(`${key}  ${metadata.opened}  ${metadata.title}`);

  // Searches see a write at once. Other engines, such as DuckDB, see it after a flush.
  await serac.flush(incidents);
} finally {
  await serac.close();
}
