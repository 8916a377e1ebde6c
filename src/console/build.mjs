// Bundles the console into dist/console: one page, and assets that are named by their hashes.
import { createHash } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { fileURLToPath, URL } from "node:url";
import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const target = join(here, "../../dist/console");

const { outputFiles } = await build({
  absWorkingDir: here,
  entryPoints: ["main.tsx", "styles/main.css", "icon.svg"],
  entryNames: "[name]-[hash]",
  loader: { ".svg": "copy" },
  outdir: join(target, "assets"),
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  write: false,
});

let page = await readFile(join(here, "index.html"), "utf8");
await rm(target, { recursive: true, force: true });
await mkdir(join(target, "assets"), { recursive: true });
for (const { path, contents } of outputFiles) {
  const kind = extname(path).slice(1);
  page = page
    .replace(`{${kind}}`, `/console/assets/${basename(path)}`)
    .replace(`{${kind}-hash}`, `sha256-${createHash("sha256").update(contents).digest("base64")}`);
  await writeFile(path, contents);
}
await writeFile(join(target, "index.html"), page);
