import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Reporter } from "../../src/cli/reporter.js";
import { testFolder } from "../support/engines.js";
import { runSerac, serveSerac } from "./run-serac.js";

const INDEX = ["--index", "shop/orders"];
const ORDERS =
  "Orders of March\r\n\r\nId;Day;Zip;Total;Note;Embedding\r\n" +
  "1;14.03.2017;02134;1.234,50;The parcel came broken;[1,0]\r\n" +
  "2;01.04.2017;10001;0,5;The parcel came late;[0,2]\r\n";

function workplace() {
  const options = { cwd: testFolder(), env: { SERAC_CACHE_FOLDER: testFolder() } };
  writeFileSync(join(options.cwd, "orders.csv"), ORDERS);
  return { ...options, run: (...args: string[]) => runSerac([...args, ...INDEX], options) };
}

describe.each(["a store", "a server"])("on %s", (mode) => {
  it("loads a spreadsheet's rows and vectors into a partitioned index, twice, and keeps the index as it is", async () => {
    const place = workplace();
    const where = mode === "a server" ? ["--endpoint", (await serveSerac(place)).url] : [];
    const run = (...args: string[]) => place.run(...args, ...where);
    const flags = ["--partition-by", "month(day)", "--partition-by", "bucket(4, zip)", "--metric", "dot"];
    const load = () => run("ingest", "orders.csv", ...flags, "--column", "total:decimal(9, 2)", "--strict");
    const loaded = { code: 0, stdout: "Loaded 2 rows into shop/orders, which now has 2 rows.\n" };
    expect(await load()).toMatchObject({ ...loaded, stderr: expect.stringContaining("Vectors of 2 dimensions") });
    expect(await load()).toMatchObject(loaded);

    const { stdout } = await run("query", "parcel", "--mode", "keyword", "--where", "Day < '2017-04-01'", "--json");
    expect(JSON.parse(stdout).hits).toMatchObject([
      { key: "1", metadata: { Id: 1, Day: "2017-03-14", Zip: "02134", Total: "1234.50" } },
    ]);
    expect(await run("ingest", "orders.csv", "--metric", "cosine")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('has the metric "dot"'),
    });
  });
});

it.each([
  ["--column", "zip:text", "such as zip:string"],
  ["--partition-by", "bucket(zip)", "a number and then a column"],
  ["--separator", ",,", "one character"],
  ["--encoding", "ebcdic", "such as utf-8"],
])("exits with 2 for %s %s", async (flag, value, message) => {
  expect(await workplace().run("ingest", "orders.csv", flag, value)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});

it("writes a line of progress to a log every half minute", () => {
  const lines: string[] = [];
  let nowMs = 0;
  const reporter = new Reporter({ write: (line) => lines.push(line) }, () => nowMs);
  for (; nowMs <= 70_000; nowMs += 10_000) reporter.advance("Loading", undefined, `${nowMs / 10} rows`);
  expect(lines).toEqual(["Loading: 3000 rows\n", "Loading: 6000 rows\n"]);
});
