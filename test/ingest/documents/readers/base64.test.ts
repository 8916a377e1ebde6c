import { createHash } from "node:crypto";
import { expect, it } from "vitest";
import { chunkDocument } from "../../../../src/ingest/documents/chunker.js";
import { readDocument } from "../../../../src/ingest/documents/readers/read-document.js";

const noise = (length: number) => createHash("shake256", { outputLength: length }).update("seed").digest("base64");
const IMAGE = noise(60_000);

async function chunksOf(name: string, text: string) {
  const document = await readDocument(Buffer.from(text), { name });
  if ("state" in document) return document;
  return chunkDocument(document, ({ length }) => length, { chunkSize: 1000, chunkOverlap: 100 }).map(
    ({ text }) => text,
  );
}

it.each([
  ["page.md", `Before ![plot](data:image/png;base64,${IMAGE}) after.`],
  [
    "plot.ipynb",
    JSON.stringify({ cells: [{ source: "Before" }, { data: { "image/png": IMAGE } }, { source: "after" }] }),
  ],
  ["mail.txt", `Before\r\n${IMAGE.replace(/.{76}/g, "$&\r\n")}\r\nafter`],
  ["large.txt", `Before ${noise(8_000_000)} after`],
])("the base64 in %s is in no chunk, and the text around it is", async (name, text) => {
  const all = String(await chunksOf(name, text));
  expect(all).toMatch(/Before.*after/s);
  expect(all.length).toBeLessThan(200);
});

it("a gene's sequence and a list of hashes are kept", async () => {
  const hashes = Array.from({ length: 10 }, (_, i) => createHash("sha256").update(String(i)).digest("hex")).join("\n");
  for (const text of ["GATTACA".repeat(100), hashes]) expect(await chunksOf("a.txt", text)).toEqual([text]);
});

it("an SVG file is an image, also without a content type", async () => {
  const svg = '<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"><polygon points="0,0 1,1"/></svg>';
  expect(await chunksOf("figure.svg", svg)).toEqual({ state: "skipped", reason: "unsupported type: it is an image" });
});
