// A table's folder also holds deleted rows and replaced files, so it must never be read as a folder of files.
import { readdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { refuse } from "../base/errors.js";

/** As Iceberg's writers name them. Other programs put a `report.pdf.metadata.json` beside a document. */
export const VERSION_NAME = /^(?:v\d+|\d{5,}-[\w-]+)(?:\.gz)?\.metadata\.json(?:\.gz)?$/;

const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);

/** `names` are those in the folder. */
async function formatOf(folder: string, names: readonly string[]): Promise<string | undefined> {
  if (names.includes("_delta_log")) return "Delta Lake";
  const metadata = names.includes("metadata") ? await namesIn(join(folder, "metadata")) : [];
  if (metadata.some((name) => VERSION_NAME.test(name))) return "Iceberg";
  return names.includes(".hoodie") ? "Hudi" : undefined;
}

export async function checkNotTable(folder: string, names: readonly string[]): Promise<void> {
  const format = await formatOf(folder, names);
  if (format)
    refuse(`${folder} is a table of ${format}, whose files may hold deleted rows; ingest that folder by itself`);
}

export async function checkNotWithinTable(path: string): Promise<void> {
  for (
    let inner = resolve(path), folder = dirname(inner);
    folder !== inner;
    [inner, folder] = [folder, dirname(folder)]
  ) {
    const format = await formatOf(folder, await namesIn(folder));
    if (format) refuse(`${path} is part of a table of ${format}, and its files may hold deleted rows; give ${folder}`);
  }
}
