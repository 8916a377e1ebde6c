// Makes docs/images/console.png, from the sample and the real model. It needs a build.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startServer } from "../../../src/api/server.js";
import { connect } from "../../../src/client/index.js";
import { openEngine } from "../../../src/engine/open-engine.js";
import { launchChromium } from "./chromium.js";
import { incidentRows } from "./incidents.js";

const inRepository = (path: string) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const INDEX = { bucket: "demo", index: "incidents" };
const SEARCH = { q: "database ran out of connections", where: "opened >= '2026-03-01' AND resolved = true" };

const store = await mkdtemp(join(tmpdir(), "serac-screenshot-"));
const engine = await openEngine({ store, cacheFolder: inRepository(".cache") });
const server = await startServer(engine, { port: 0 });
const browser = await launchChromium();
try {
  const serac = connect(server.url);
  // A file for each month gives the filter some to prune.
  const schema = {
    columns: [{ name: "opened", type: "date" }],
    partitionBy: [{ column: "opened", transform: "month" }],
  };
  await serac.createIndex({ ...INDEX, schema });
  await serac.upsert({ ...INDEX, rows: incidentRows() });
  await serac.optimize(INDEX);

  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  // The second search is warm.
  for (let visit = 0; visit < 2; visit++) {
    await page.goto(`${server.url}/console/indexes/demo/incidents?${new URLSearchParams(SEARCH)}`);
    for (const part of [".funnel", ".facet"]) await page.locator(part).first().waitFor();
  }
  await page.screenshot({ path: inRepository("docs/images/console.png") });
} finally {
  await browser.close();
  await server.close();
  await engine.close();
  await rm(store, { recursive: true });
}
