// A small JSON object with a format version and a checksum: {"formatVersion": n, "checksum": CRC-32, "body": ...}
import { asBuffer, checksum } from "../base/bytes.js";
import { checkFormatVersion, corrupt } from "../base/errors.js";

export function encodeCheckedJson(formatVersion: number, body: object): Uint8Array {
  const text = JSON.stringify(body);
  return Buffer.from(`{"formatVersion":${formatVersion},"checksum":${checksum(Buffer.from(text))},"body":${text}}`);
}

export function decodeCheckedJson<T>(key: string, formatVersion: number, bytes: Uint8Array): T {
  let envelope: { formatVersion?: number; checksum?: number; body?: T } | null;
  try {
    envelope = JSON.parse(asBuffer(bytes).toString());
  } catch (error) {
    throw corrupt(key, "is not valid JSON", error);
  }
  if (envelope?.formatVersion === undefined) throw corrupt(key, "has no format version");
  checkFormatVersion(key, envelope.formatVersion, formatVersion);
  if (!envelope.body || checksum(Buffer.from(JSON.stringify(envelope.body))) !== envelope.checksum) {
    throw corrupt(key, "fails its checksum");
  }
  return envelope.body;
}
