import { expect, it } from "vitest";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { Admissions } from "../../../src/tables/catalog/reach.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";

it("many folders are joined into the innermost one around them, which has to be admitted too", async () => {
  const asked: string[] = [];
  const admissions = new Admissions(storeFiles(new MemoryStore()), undefined, async (place) => void asked.push(place));
  await admissions.admit("s3://lake/other", "read");
  for (let day = 0; day < 1000; day++) await admissions.admit(`s3://lake/events/day=${day}`, "read");
  expect(admissions.foreignFolders).toEqual(["s3://lake/events", "s3://lake/other"]);
  expect([asked.length, asked.at(-1)]).toEqual([34, "s3://lake/events"]);
});

it("a folder that may be read is not thereby one that may be written", async () => {
  const asked: string[] = [];
  const admissions = new Admissions(storeFiles(new MemoryStore()), undefined, async (_, use) => void asked.push(use));
  for (const use of ["read", "write", "read", "write"] as const) await admissions.admit("s3://lake/t", use);
  expect([asked, admissions.foreignFolders]).toEqual([["read", "write"], []]);
});
