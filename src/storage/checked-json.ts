// A small JSON object with a format version and a checksum: {"formatVersion": n, "checksum": CRC-32, "body": ...}
// The CRC covers the object's key and then its body.
import { asBuffer, checksum } from "../base/bytes.js";
import { checkFormatVersion, corrupt } from "../base/errors.js";
import { keySeed } from "./key-seed.js";

const BODY_MARK = ',"body":';

export function encodeCheckedJson(key: string, formatVersion: number, body: object): Uint8Array {
  return envelop(key, formatVersion, Buffer.from(JSON.stringify(body)));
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
  const { body, checksum: expected } = envelope;
  const isSound = (text: Uint8Array): boolean => checksum(text, keySeed(key)) === expected;
  // The body is printed again only if its spacing is not as it was written.
  if (!body || !(isSound(bodyOf(bytes)) || isSound(Buffer.from(JSON.stringify(body)))))
    throw corrupt(key, "fails its checksum");
  return body;
}

/** The same body under another key. It is checked, but not parsed. */
export function copyCheckedJson(fromKey: string, toKey: string, formatVersion: number, bytes: Uint8Array): Uint8Array {
  const body = bodyOf(bytes);
  if (!asBuffer(bytes).equals(envelop(fromKey, formatVersion, body))) throw corrupt(fromKey, "fails its checksum");
  return envelop(toKey, formatVersion, body);
}

function bodyOf(bytes: Uint8Array): Uint8Array {
  return bytes.subarray(asBuffer(bytes).indexOf(BODY_MARK) + BODY_MARK.length, -1);
}

function envelop(key: string, formatVersion: number, body: Uint8Array): Uint8Array {
  const head = `{"formatVersion":${formatVersion},"checksum":${checksum(body, keySeed(key))}${BODY_MARK}`;
  return Buffer.concat([Buffer.from(head), body, Buffer.from("}")]);
}
