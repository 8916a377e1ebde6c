import { build } from "esbuild";
import { ROOT } from "../cli/run-serac.js";

/** `serac/client` as a page's bundler makes it, by way of the package's exports. */
export async function browserBundle() {
  const { outputFiles, metafile } = await build({
    stdin: { contents: 'export * from "serac/client";', resolveDir: ROOT },
    absWorkingDir: ROOT,
    bundle: true,
    minify: true,
    platform: "browser",
    format: "esm",
    metafile: true,
    write: false,
  });
  return { code: outputFiles[0].text, inputs: Object.keys(metafile.inputs) };
}
