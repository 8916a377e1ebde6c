// The format of the TEXMEX corpus. Each row, little-endian:  dimension i32 | its values, as float32 or as bytes
import { closeSync, fstatSync, openSync } from "node:fs";
import { asBuffer } from "../../../base/bytes.js";
import { refuse } from "../../../base/errors.js";
import { rowsPerBlock } from "../vector-file.js";
import { type Container, containerOf } from "./container.js";
import { decodeNumbers, readBytes, sizeOf } from "./numbers.js";

const PREFIX_BYTES = 4;

export function openVecs(path: string, type: "f4" | "u1"): Container {
  const [dimension, size] = readShape(path);
  const valueBytes = dimension * sizeOf(type);
  const rowBytes = PREFIX_BYTES + valueBytes;
  if (dimension < 1 || rowBytes > size)
    refuse(
      `${path} is truncated, or in another format: it has ${size} bytes, and starts with the dimension ${dimension}`,
    );
  const count = Math.floor(size / rowBytes);

  function* blocks(): Generator<Float32Array> {
    const descriptor = openSync(path, "r");
    try {
      for (let first = 0; first < count; first += rowsPerBlock(dimension)) {
        const length = Math.min(rowsPerBlock(dimension), count - first);
        const stored = asBuffer(readBytes(descriptor, path, first * rowBytes, length * rowBytes));
        const values = new Uint8Array(length * valueBytes);
        for (let i = 0; i < length; i++) {
          const own = stored.readInt32LE(i * rowBytes);
          if (own !== dimension)
            refuse(`${path} is ragged: row ${first + i} has ${own} dimensions, and row 0 has ${dimension}`);
          stored.copy(values, i * valueBytes, i * rowBytes + PREFIX_BYTES, (i + 1) * rowBytes);
        }
        yield decodeNumbers(values, type);
      }
    } finally {
      closeSync(descriptor);
    }
  }

  if (size % rowBytes !== 0) {
    // A row of another length is the better explanation, and reading finds it.
    for (const reader = blocks(); !reader.next().done;);
    refuse(
      `${path} is truncated, or its last row is short: row ${count} has ${size % rowBytes} of its ${rowBytes} bytes`,
    );
  }
  return containerOf({ label: path, count, dimension, blocks });
}

function readShape(path: string): [dimension: number, size: number] {
  const descriptor = openSync(path, "r");
  try {
    return [asBuffer(readBytes(descriptor, path, 0, PREFIX_BYTES)).readInt32LE(), fstatSync(descriptor).size];
  } finally {
    closeSync(descriptor);
  }
}
