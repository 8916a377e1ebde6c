import { resolve } from "node:path";
import h5wasm, { Dataset } from "h5wasm/node";
import { messageOf, quote, refuse, SeracError } from "../../../base/errors.js";
import { rowsPerBlock } from "../vector-file.js";
import type { Container, Matrix } from "./container.js";

/** HDF5's numbers for the classes of types. */
const [INTEGER, FLOAT] = [0, 1];
/** Filters with lower numbers are part of the library. */
const FIRST_PLUGIN = 256;

/** ann-benchmarks keeps its rows in `train`, its queries in `test`, and its metric in the attribute `distance`. */
export async function openHdf5(path: string): Promise<Container> {
  // Otherwise the library prints an error, and goes on with whatever its memory held.
  (await h5wasm.ready).activate_throwing_error_handler();
  const file = guarded(path, () => new h5wasm.File(resolve(path), "r"));
  try {
    return guarded(path, () => {
      const datasets = new Map<string, Dataset>();
      for (const name of file.paths()) {
        const entity = file.get(name);
        if (entity instanceof Dataset && entity.shape?.length === 2) datasets.set(name, entity);
      }
      return {
        names: [...datasets.keys()],
        distance: file.attrs.distance?.json_value?.toString(),
        open: (name) => matrixOf(datasets.get(name)!, `${path}, data set ${quote(name)},`),
        close: () => void file.close(),
      };
    });
  } catch (error) {
    file.close();
    throw error;
  }
}

function matrixOf(dataset: Dataset, label: string): Matrix {
  const { type, size } = dataset.metadata;
  const [count = 0, dimension = 0] = dataset.shape ?? [];
  if (!(type === FLOAT ? size === 4 || size === 8 : type === INTEGER && size <= 4))
    refuse(`${label} needs values of float32, float64, or integers of up to 32 bits`);
  const plugin = dataset.filters.find(({ id }) => id >= FIRST_PLUGIN);
  if (plugin) refuse(`${label} is compressed with ${plugin.name}, which cannot be read; use gzip, or no compression`);
  function* blocks(): Generator<Float32Array> {
    for (let first = 0; first < count; first += rowsPerBlock(dimension)) {
      const values = guarded(label, () => dataset.slice([[first, Math.min(count, first + rowsPerBlock(dimension))]]));
      // Each of the types above comes as a typed array of numbers.
      yield new Float32Array(values as ArrayLike<number>);
    }
  }
  return { label, count, dimension, blocks };
}

/** The library's message is a stack of calls, whose last line has the cause. */
function guarded<T>(label: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    const problem = [...messageOf(cause).matchAll(/\(\): (.*)/g)].at(-1)?.[1] ?? messageOf(cause);
    throw new SeracError("invalid", `${label} cannot be read as HDF5: ${problem}`, { cause });
  }
}
