import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type Entry, openPromise } from "yauzl";
import { quote } from "../../../base/errors.js";
import { damaged } from "../../../ingest/columnar/failures.js";
import { errnoOf } from "../../../storage/system-error.js";
import { writeWhole } from "../vector-file.js";
import type { Container } from "./container.js";
import { openNpy } from "./npy.js";

/** A zip of .npy files. An array is unpacked into `scratch` first, since one in Fortran order is read out of order. */
export async function openNpz(path: string, scratch: string): Promise<Container> {
  const fail = (error: unknown): never => {
    // A full disk is not the archive's fault.
    throw errnoOf(error)?.startsWith("E") ? error : damaged(path, error);
  };
  const zip = await openPromise(path, { autoClose: false }).catch(fail);
  const entries = new Map<string, Entry>();
  try {
    for await (const entry of zip.eachEntry()) entries.set(entry.fileName.replace(/\.npy$/, ""), entry);
  } catch (error) {
    zip.close();
    fail(error);
  }
  const copies: string[] = [];
  return {
    names: [...entries.keys()],
    async open(name) {
      const copy = join(scratch, `${randomUUID()}.npy`);
      copies.push(copy);
      await writeWhole(copy, await zip.openReadStreamPromise(entries.get(name)!).catch(fail)).catch(fail);
      return openNpy(copy, `${path}, array ${quote(name)},`);
    },
    async close() {
      zip.close();
      for (const copy of copies) await rm(copy, { force: true });
    },
  };
}
