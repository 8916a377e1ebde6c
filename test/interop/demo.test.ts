import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, runSerac } from "../cli/run-serac.js";
import { testFolder } from "../support/engines.js";

it("the demo finds acme's exhausted databases of one quarter with the real model, and can be run again", async () => {
  const options = { cwd: testFolder(), env: { SERAC_CACHE_FOLDER: join(ROOT, ".cache") }, script: "demo.js" };
  const { code, stdout } = await runSerac([], options);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^\$ node .*main\.js'? ingest .*\nLoaded 60 rows .* now has 60 rows\.\n\n\$ node .* query /m);
  // Acme's INC-1055 is as like the question, but lies outside the window, and INC-1007 is another customer's.
  const hits = stdout.match(/^\d {2}INC-.*/gm) ?? [];
  expect(hits.map((line) => line.split(/ +/)[1]).slice(0, 2)).toEqual(["INC-1001", "INC-1019"]);
  expect(hits).toEqual(Array(3).fill(expect.stringMatching(/ acme +2026-0[1-3]-\d\d$/)));

  expect(await runSerac([], options)).toMatchObject({ code: 0, stdout });
});
