import { expect, vi } from "vitest";
import type { RangeReader } from "../../../src/storage/range-reader.js";
import { expectBytes } from "./samples.js";

export async function expectRange(
  reader: RangeReader,
  object: Uint8Array,
  offset: number,
  length: number,
): Promise<void> {
  const [bytes] = await reader.read([{ offset, length }]);
  expectBytes(bytes, object.subarray(offset, offset + length));
}

/** Tries until it works, because on a busy machine the fast path may be pausing. */
export async function expectSyncRange(
  reader: RangeReader,
  object: Uint8Array,
  offset: number,
  length: number,
): Promise<void> {
  const target = new Uint8Array(length + 8);
  await vi.waitFor(() => expect(reader.tryRead(offset, length, target, 4)).toBe(true), 30_000);
  expectBytes(target, Uint8Array.of(0, 0, 0, 0, ...object.subarray(offset, offset + length), 0, 0, 0, 0));
}
