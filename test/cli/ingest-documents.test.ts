import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, it } from "vitest";
import { damagedPdf, pdfOf } from "../support/documents.js";
import { testFolder } from "../support/engines.js";
import { manual, sharedTinyModel, writeTree } from "../support/origins.js";
import { runSerac, start } from "./run-serac.js";

const modelFolder = sharedTinyModel();
const INDEX = ["--index", "team/handbook"];

function workplace(files: Parameters<typeof writeTree>[0]) {
  const options = { cwd: writeTree(files), env: { SERAC_MODEL_FOLDER: modelFolder, SERAC_CACHE_FOLDER: testFolder() } };
  return { ...options, run: (...args: string[]) => runSerac([...args, ...INDEX], options) };
}

it("indexes the folder that holds its store, names a failure, and shows where each hit is", async () => {
  const { run, cwd } = workplace({
    "guide.md": manual("cats", "dogs"),
    "report.pdf": await pdfOf(["The first page.", "Owls hunt at night."]),
    "broken.pdf": await damagedPdf(),
    "prices.csv": "item,price\ntea,3\n",
  });
  const first = await run("ingest", ".");
  expect(first).toMatchObject({
    code: 1,
    stdout: "Documents in team/handbook: 3 added, 0 updated, 0 unchanged, 0 removed, 0 skipped, 1 failed.\n",
  });
  expect(first.stderr).toMatch(/as documents; --as rows[^]*failed "broken.pdf": damaged/);
  const { stdout, stderr } = await run("query", "owls hunt dogs", "--mode", "keyword");
  expect(stdout).toMatch(/^# +source +page +heading +score +text\n/);
  expect(stdout).toMatch(/guide\.md +On dogs/);
  expect(stderr).toBe("");

  // What is left looks like rows, but the index is one of documents.
  for (const name of ["guide.md", "report.pdf", "broken.pdf"]) rmSync(join(cwd, name));
  expect(await run("ingest", ".")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 unchanged, 2 removed"),
  });
});

it("watches until it gets a signal, and leaves the chunks under the origin's name", async () => {
  const place = workplace({ "docs/a.md": "One." });
  const { child, code } = start(["ingest", "docs", "--watch", "--origin", "handbook", ...INDEX], place);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  expect((await lines.next()).value).toContain("1 added, 0 updated, 0 unchanged");
  writeTree({ "docs/b.md": "Two." }, place.cwd);
  expect((await lines.next()).value).toContain("1 added, 0 updated, 1 unchanged");
  child.kill("SIGTERM");
  expect(await code).toBe(0);
  const { stdout } = await place.run("query", "--where", "origin = 'name:handbook'", "--json");
  expect(JSON.parse(stdout).hits).toHaveLength(2);
});

it.each([
  [2, [".", "--text", "body", "--watch"], "--text is for rows, and --watch for documents"],
  [2, [".", "--as", "documents", "--no-vector"], "and --no-vector for rows"],
  [2, [".", "--interval", "5s"], "--interval needs --watch"],
  [1, ["."], "give --as rows"],
  [1, [".", "--include", "*.docx"], "holds no documents"],
])("exits with %i for %j, and makes no store", async (code, args, message) => {
  const { run, cwd } = workplace({ "a.csv": "text\nOne.\n", "b.md": "Two." });
  expect(await run("ingest", ...args)).toMatchObject({ code, stderr: expect.stringContaining(message) });
  expect(existsSync(join(cwd, "serac-data"))).toBe(false);
});
