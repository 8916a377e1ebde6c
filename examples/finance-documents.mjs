// The finance documents of one year that resemble a fraud investigation. It puts files into a searchable bucket, through
// the client. Start `serac serve` first.
//
//   node examples/finance-documents.mjs [year [server's URL]]
/* global console, process, URL */
import { readFile } from "node:fs/promises";
import { connect } from "serac/client";

const [year = "2024", url = "http://127.0.0.1:7420"] = process.argv.slice(2);
const serac = connect(url);
const bucket = "example-documents";
const chunks = { bucket: "examples", index: "documents" };

// An object's tags are strings. Declaring the column first makes the year a number.
await serac.createIndex({ ...chunks, schema: { columns: [{ name: "year", type: "long" }] } }).catch((error) => {
  if (error.code !== "conflict") throw error; // An earlier run made it.
});
await serac.createBucket({ bucket });
await serac.setEmbeddingPolicy({ bucket, vectorBucket: chunks.bucket, index: chunks.index });

// Any S3 client could do this part.
const lines = await readFile(new URL("company-documents.jsonl", import.meta.url), "utf8");
for (const line of lines.trim().split("\n")) {
  const { key, tags, body } = JSON.parse(line);
  await serac.putObject({ bucket, key, tags, body });
}
const { state, counts, reason = "" } = await serac.bucketStatus({ bucket, wait: 300 });
if (state !== "indexed") throw new Error(`The bucket is ${state}. ${reason}`);
console.log(`${counts.indexed} documents are searchable.`);

const { hits } = await serac.query({
  ...chunks,
  text: "an investigation into fraud: money was stolen through false payments, and the records were faked",
  where: "department = 'finance' AND year = :year",
  params: { year: Number(year) },
  mode: "vector", // By meaning alone: none of the documents has the word "fraud".
  groupBy: "source", // The best chunk of each document.
  topK: 3,
});
console.log(`Finance documents of ${year} that most resemble a fraud investigation:`);
for (const { distance, metadata } of hits) {
  console.log(`${(1 - distance).toFixed(2)}  ${metadata.source}  ${metadata.title}`);
}
