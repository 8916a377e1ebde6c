import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import { createCRC32, createCRC64, type IHasher } from "hash-wasm";

export const ALGORITHMS = ["CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256"] as const;
export type Algorithm = (typeof ALGORITHMS)[number];

export const DIGEST_BYTES: Readonly<Record<Algorithm, number>> = {
  CRC32: 4,
  CRC32C: 4,
  CRC64NVME: 8,
  SHA1: 20,
  SHA256: 32,
};

/** Bit-reversed, as all three CRCs work from the lowest bit. */
export const POLYNOMIALS = { CRC32: 0xedb88320n, CRC32C: 0x82f63b78n, CRC64NVME: 0x9a6c9329ac4bc9b5n } as const;
export type Crc = keyof typeof POLYNOMIALS;

export interface Hasher {
  update(bytes: Uint8Array): void;
  digest(): Buffer;
}

const crc32c = await createCRC32(Number(POLYNOMIALS.CRC32C));
const crc64Nvme = await createCRC64(POLYNOMIALS.CRC64NVME.toString(16));

export function isCrc(algorithm: Algorithm): algorithm is Crc {
  return algorithm in POLYNOMIALS;
}

export function createHasher(algorithm: Algorithm): Hasher {
  switch (algorithm) {
    case "CRC32":
      return zlibHasher();
    case "CRC32C":
      return sharing(crc32c);
    case "CRC64NVME":
      return sharing(crc64Nvme);
    default:
      return createHash(algorithm);
  }
}

function zlibHasher(): Hasher {
  let value = 0;
  return {
    update(bytes) {
      // zlib starts afresh when it is given no memory, as an empty array may have none.
      if (bytes.length > 0) value = crc32(bytes, value);
    },
    digest: () => Buffer.from(value.toString(16).padStart(8, "0"), "hex"),
  };
}

/** All requests take turns on one WebAssembly instance, each with its own few bytes of state. */
function sharing(instance: IHasher): Hasher {
  let state = instance.init().save();
  return {
    update: (bytes) => void (state = instance.load(state).update(bytes).save()),
    digest: () => Buffer.from(instance.load(state).digest("hex"), "hex"),
  };
}
