import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, runSerac } from "../cli/run-serac.js";
import { testFolder } from "../support/engines.js";

it("the demo finds acme's exhausted databases with the real model, and can be run again", async () => {
  const options = { cwd: testFolder(), env: { SERAC_CACHE_FOLDER: join(ROOT, ".cache") }, script: "demo.js" };
  const { code, stdout } = await runSerac([], options);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^\$ node .*main\.js'? ingest .*\nLoaded 60 rows .* now has 60 rows\.\n\n\$ node .* query /m);
  expect(stdout.match(/(?<=^\d\. )\S+/gm)).toEqual(["INC-1001", "INC-1055", "INC-1019"]);
  expect(stdout.match(/customer: \w+/g)).toEqual(Array(3).fill("customer: acme"));

  expect(await runSerac([], options)).toMatchObject({ code: 0, stdout });
});
