import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { CACHE_FOLDER } from "../paths.js";
import type { Dataset, Vectors } from "./dataset.js";

const ROWS_FILE = "train-images-idx3-ubyte.gz";
const QUERIES_FILE = "t10k-images-idx3-ubyte.gz";

// An IDX file of images, big-endian: magic u32 | count u32 | height u32 | width u32 | one byte a pixel
const IMAGES_MAGIC = 0x803;
const HEADER_BYTES = 16;

/** The training images are the rows, and the test images the queries. `folder` holds them, or a `fashion-mnist` that does. */
export function loadFashionMnist(folder = process.env.SERAC_DATASETS): Dataset {
  const roots = [...(folder ? [folder] : []), join(CACHE_FOLDER, "datasets"), "/usr/share/datasets"];
  const found = roots
    .flatMap((root) => [join(root, "fashion-mnist"), root])
    .find((each) => [ROWS_FILE, QUERIES_FILE].every((file) => existsSync(join(each, file))));
  if (!found) {
    throw new Error(
      `Fashion-MNIST is in none of ${roots.join(", ")}. On Debian or Ubuntu, run .ci/install-datasets; ` +
        `elsewhere, set SERAC_DATASETS to a folder that holds ${ROWS_FILE} and ${QUERIES_FILE}`,
    );
  }
  return {
    name: "Fashion-MNIST",
    rows: readImages(join(found, ROWS_FILE)),
    queries: readImages(join(found, QUERIES_FILE)),
  };
}

function readImages(path: string): Vectors {
  try {
    const file = gunzipSync(readFileSync(path));
    const [count, dimension] = [file.readUInt32BE(4), file.readUInt32BE(8) * file.readUInt32BE(12)];
    if (file.readUInt32BE(0) !== IMAGES_MAGIC || file.length !== HEADER_BYTES + count * dimension)
      throw new Error("its header does not match its content");
    return { count, dimension, values: new Uint8Array(file.buffer, file.byteOffset + HEADER_BYTES, count * dimension) };
  } catch (cause) {
    throw new Error(`${path} is no gzipped IDX file of images (${String(cause)}); get it again`, { cause });
  }
}
