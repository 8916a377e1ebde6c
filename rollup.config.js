// Gathers the types of the package's entries into dist/types. As tsc writes them, they lead into the whole engine's, and
// so to Node's, which a program for browsers does not have.
import { dts } from "rollup-plugin-dts";

const ENTRIES = ["client", "langchain", "library"];

export default {
  input: Object.fromEntries(ENTRIES.map((entry) => [entry, `dist/${entry}/index.d.ts`])),
  output: { dir: "dist/types", chunkFileNames: "shared.d.ts" },
  external: (id) => /^[\w@]/.test(id) && !id.startsWith("dist/"),
  treeshake: { moduleSideEffects: false },
  plugins: [dts()],
};
