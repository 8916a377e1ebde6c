import { access, constants, stat } from "node:fs/promises";
import { extname } from "node:path";
import { refuse } from "../../../base/errors.js";
import { unreadable } from "../../../ingest/source.js";
import { type Container, containerOf } from "./container.js";
import { openNpy } from "./npy.js";
import { openVecs } from "./vecs.js";

type Opener = (path: string, scratch: string) => Container | Promise<Container>;

/** A format's library is loaded only for its files. */
const hdf5: Opener = async (path) => (await import("./hdf5.js")).openHdf5(path);
const OPENERS = new Map<string, Opener>([
  [".fvecs", (path) => openVecs(path, "f4")],
  [".bvecs", (path) => openVecs(path, "u1")],
  [".npy", (path) => containerOf(openNpy(path))],
  [".npz", async (path, scratch) => (await import("./npz.js")).openNpz(path, scratch)],
  [".parquet", async (path) => (await import("./parquet.js")).openParquet(path)],
  [".hdf5", hdf5],
  [".h5", hdf5],
]);

export async function openContainer(path: string, scratch: string): Promise<Container> {
  const found = await access(path, constants.R_OK)
    .then(() => stat(path))
    .catch((cause: unknown) => Promise.reject(unreadable(path, cause)));
  if (!found.isFile()) refuse(`${path} is a folder or a stream; name one file of vectors`);
  const open = OPENERS.get(extname(path).toLowerCase());
  if (!open) refuse(`${path} has no known extension; vectors are read from ${[...OPENERS.keys()].join(", ")}`);
  if (found.size === 0) refuse(`${path} is empty`);
  return open(path, scratch);
}
