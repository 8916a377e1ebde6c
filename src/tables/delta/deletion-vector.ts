import { corrupt, messageOf, quote } from "../../base/errors.js";
import { bytesToValue } from "../primitive-value.js";
import { decodeDeletionVector } from "../scan/deletion-vector.js";
import { decodeRoaring64 } from "../scan/roaring.js";
import type { DeletionVector } from "./actions.js";
import { type DeltaFolder, LOG_FOLDER, resolveUri } from "./paths.js";
import { unsupported } from "./protocol.js";
import { decodeZ85 } from "./z85.js";

const MAGIC = 1_681_511_377;
const UUID_CHARACTERS = 20;
/** A file begins with its format's version. */
const FIRST_OFFSET = 1;
/** In a file, a vector has its length before it and its checksum after it. */
const FRAME_BYTES = 8;

/** The positions of the rows that are deleted from `dataPath`, ascending. */
export async function readDeletionVector(
  table: DeltaFolder,
  dataPath: string,
  vector: DeletionVector,
): Promise<Float64Array> {
  const { storageType, pathOrInlineDv: text, offset, sizeInBytes, cardinality } = vector;
  const damaged = (problem: string): Error =>
    corrupt(`${table.folder}/${LOG_FOLDER}`, `has a damaged deletion vector for "${dataPath}": ${problem}`);
  const readFrom = async (path: string): Promise<Float64Array> => {
    const range = { offset: offset || FIRST_OFFSET, length: sizeInBytes + FRAME_BYTES };
    return decodeDeletionVector(path, await table.files.read(path, range), cardinality);
  };
  switch (storageType) {
    case "p":
      return readFrom(resolveUri(table, text));
    case "u": {
      const id = decodeZ85(text.slice(-UUID_CHARACTERS));
      if (id?.length !== 16) throw damaged("its name is not a UUID in Z85");
      const prefix = text.slice(0, -UUID_CHARACTERS);
      return readFrom(`${table.folder}/${prefix && `${prefix}/`}deletion_vector_${bytesToValue("uuid", id)}.bin`);
    }
    case "i":
      try {
        return decodeInline(vector);
      } catch (error) {
        throw damaged(messageOf(error));
      }
    default:
      throw unsupported(table.folder, `has a deletion vector of the storage type ${quote(storageType)}`);
  }
}

function decodeInline({ pathOrInlineDv, sizeInBytes, cardinality }: DeletionVector): Float64Array {
  const bytes = decodeZ85(pathOrInlineDv)?.subarray(0, sizeInBytes);
  if (!bytes) throw new Error("it is not in Z85");
  if (bytes.readUInt32LE() !== MAGIC) throw new Error("it has the wrong magic number");
  const positions = decodeRoaring64(bytes.subarray(4), cardinality);
  if (positions.length !== cardinality) throw new Error(`it has ${positions.length} of its ${cardinality} positions`);
  return positions;
}
