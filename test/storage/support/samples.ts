import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type Store, listAll } from "../../../src/storage/store.js";

export function text(value: string): Uint8Array {
  return new TextEncoder().encode(value);
}

/** Faster than `toEqual`, and with no megabyte of diff. */
export function expectBytes(found: Uint8Array | undefined, wanted: Uint8Array): void {
  expect(found?.length).toBe(wanted.length);
  expect(Buffer.compare(found!, wanted)).toBe(0);
}

export async function textAt(store: Store, key: string): Promise<string | undefined> {
  const object = await store.get(key);
  return object && new TextDecoder().decode(object.bytes);
}

export async function keysUnder(store: Store, prefix = ""): Promise<string[]> {
  const keys: string[] = [];
  for await (const { key } of listAll(store, prefix)) keys.push(key);
  return keys;
}

/** Removed when the test ends. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "serac-storage-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}
