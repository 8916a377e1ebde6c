// S3's `x-amz-checksum-` family: how a checksum is named and written, and how those of parts give an object's.
import { quote } from "../../base/errors.js";
import type { Checksum, Part, Upload } from "../../objects/records.js";
import type { Copying } from "../../objects/requests.js";
import { type Algorithm, ALGORITHMS, createHasher, isCrc } from "./hashers.js";
import { joinCrcs } from "./join-crcs.js";
import { choiceIn, type S3Request } from "./request.js";
import { fail, type ResponseHeaders } from "./s3-error.js";
import type { XmlContent } from "./write-xml.js";

/** What S3 gives an object that comes without a checksum. */
export const DEFAULT_ALGORITHM: Algorithm = "CRC64NVME";
export const CHECKSUM_HEADERS = ALGORITHMS.map(checksumHeaderName);
export const CHECKSUM_ELEMENTS = ALGORITHMS.map((algorithm) => `Checksum${algorithm}`);

export function checksumHeaderName(algorithm: string): string {
  return `x-amz-checksum-${algorithm.toLowerCase()}`;
}

export function checksumHeaders(checksum: Checksum | undefined): ResponseHeaders {
  if (!checksum) return {};
  return { [checksumHeaderName(checksum.algorithm)]: checksum.value, "x-amz-checksum-type": checksum.type };
}

export function checksumElement(checksum: Checksum | undefined): XmlContent {
  return checksum ? { [`Checksum${checksum.algorithm}`]: checksum.value } : {};
}

export function algorithmNamed(name: string | undefined): Algorithm | undefined {
  if (name === undefined) return undefined;
  const found = ALGORITHMS.find((algorithm) => algorithm === name.toUpperCase());
  return found ?? fail("NotImplemented", `Serac does not compute ${quote(name)}; use one of ${ALGORITHMS.join(", ")}`);
}

/** The one checksum among the headers, if any. */
export function checksumIn({ headers }: S3Request): { algorithm: Algorithm; value: string } | undefined {
  const [algorithm, second] = ALGORITHMS.filter((name) => headers.has(checksumHeaderName(name)));
  if (second) fail("InvalidRequest", `the request has both a ${algorithm} and a ${second} checksum; send one`);
  return algorithm && { algorithm, value: headers.get(checksumHeaderName(algorithm)) ?? "" };
}

export function checksumTypeIn({ headers }: S3Request): Checksum["type"] | undefined {
  return choiceIn(headers, "x-amz-checksum-type", ["COMPOSITE", "FULL_OBJECT"]);
}

/** Computes the checksum of bytes that are copied within the store. */
export function checksumOfCopy(algorithm: Algorithm): Pick<Copying, "observe" | "checksum"> {
  const hasher = createHasher(algorithm);
  return {
    observe: (chunk) => hasher.update(chunk),
    checksum: () => ({ algorithm, value: hasher.digest().toString("base64"), type: "FULL_OBJECT" }),
  };
}

/** What CreateMultipartUpload asks for. */
export function uploadChecksumIn(request: S3Request): Pick<Upload, "checksumAlgorithm" | "checksumType"> {
  const algorithm = algorithmNamed(request.headers.get("x-amz-checksum-algorithm"));
  const asked = checksumTypeIn(request);
  if (!algorithm) return asked ? fail("InvalidRequest", "x-amz-checksum-type needs x-amz-checksum-algorithm") : {};
  const type = asked ?? (algorithm === "CRC64NVME" ? "FULL_OBJECT" : "COMPOSITE");
  if (type === "COMPOSITE" ? algorithm === "CRC64NVME" : !isCrc(algorithm)) {
    fail("InvalidRequest", `a multipart upload cannot have a ${type} checksum by ${algorithm}`);
  }
  return { checksumAlgorithm: algorithm, checksumType: type };
}

/** An upload that named no algorithm gets a checksum if its parts happen to share a CRC. */
export function checksumOfParts(parts: readonly Part[], upload: Upload): Checksum | undefined {
  const algorithm = algorithmNamed(upload.checksumAlgorithm ?? parts[0]?.checksum?.algorithm);
  const digests = parts.flatMap(({ checksum, size }) =>
    checksum && checksum.algorithm === algorithm ? { digest: Buffer.from(checksum.value, "base64"), size } : [],
  );
  if (!algorithm || digests.length < parts.length) return undefined;
  if (upload.checksumType === "COMPOSITE") {
    const hasher = createHasher(algorithm);
    for (const { digest } of digests) hasher.update(digest);
    return { algorithm, value: `${hasher.digest().toString("base64")}-${parts.length}`, type: "COMPOSITE" };
  }
  if (!isCrc(algorithm)) return undefined;
  return { algorithm, value: joinCrcs(algorithm, digests).toString("base64"), type: "FULL_OBJECT" };
}
