import { build } from "esbuild";
import { expect, it } from "vitest";
import { ROOT } from "../cli/run-serac.js";

it("loads nothing of the server or of Node, and no package but LangChain's and the client's", async () => {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: ["src/langchain/index.ts"],
    external: ["@langchain/core"],
    platform: "browser",
    bundle: true,
    metafile: true,
    write: false,
  });
  const folders = new Set(Object.keys(metafile.inputs).map((path) => path.split("/", 2).join("/")));
  const expected = ["node_modules/eventsource-parser", "src/base", "src/client", "src/contract", "src/langchain"];
  expect([...folders].sort()).toEqual(expected);
});
