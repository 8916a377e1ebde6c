// Each format gives back what was written. After any fault it gives that still, or an error that names the object.
import fc from "fast-check";
import { expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { BLOCK_BYTES, decodeBlocks, encodeBody } from "../../src/objects/body-format.js";
import { decodeCheckedJson, encodeCheckedJson } from "../../src/storage/checked-json.js";
import { formatLine, parseLines } from "../../src/storage/ledger/lines.js";
import { decodeAvroFile, encodeAvroFile } from "../../src/tables/avro/container.js";
import { decodeEntry, encodeEntry } from "../../src/vectors/log/entry.js";
import { encodeKeys } from "../../src/vectors/segment/key-table.js";
import * as segment from "../../src/vectors/segment/segment-format.js";
import { anyText, mutation, RUNS } from "./mutations.js";

const KEY = "some/object";

async function checkFormat<Value>(
  values: fc.Arbitrary<Value>,
  encode: (value: Value) => Uint8Array | Promise<Uint8Array>,
  decode: (bytes: Uint8Array, written: Value) => unknown,
  numRuns = RUNS.numRuns,
) {
  let refusals = 0;
  const property = fc.asyncProperty(values, mutation, async (value, mutate) => {
    const bytes = await encode(value);
    expect(decode(bytes, value)).toEqual(value);
    let decoded;
    try {
      decoded = decode(mutate(bytes), value);
    } catch (error) {
      refusals++;
      expect(error).toMatchObject({ name: "SeracError", message: expect.stringContaining(KEY) });
      return;
    }
    expect(decoded).toEqual(value);
  });
  await fc.assert(property, { ...RUNS, numRuns });
  expect(refusals).toBeGreaterThan(numRuns / 2);
}

it("a log entry", async () => {
  const changesOf = (dimension: number) => {
    const vector = fc.float32Array({ minLength: dimension, maxLength: dimension, noNaN: true });
    return fc.array(fc.oneof(fc.record({ key: anyText }), fc.record({ key: anyText, vector, metadataJson: anyText })));
  };
  const entries = fc.record({
    id: fc.uuid({ version: 7 }),
    kind: fc.constantFrom("changes", "seal"),
    changes: fc.integer({ min: 1, max: 9 }).chain(changesOf),
  });
  await checkFormat(
    entries,
    (entry) => encodeEntry(KEY, entry),
    (bytes) => decodeEntry(KEY, bytes),
  );
});

it("a root", async () => {
  const bodies = fc.record({ value: fc.json({ stringUnit: "binary" }).map((text) => JSON.parse(text)) });
  await checkFormat(
    bodies,
    (body) => encodeCheckedJson(KEY, 1, body),
    (bytes) => decodeCheckedJson(KEY, 1, bytes),
  );
});

it("a ledger's records, whatever their keys hold", () => {
  const key = fc.string({ unit: fc.constantFrom("\t", "\n", "\r", '"', "\\", "\u2028", "\ud800", "\0", "a", "😀") });
  const property = fc.property(fc.array(fc.tuple(key, fc.oneof(fc.json(), fc.constant("")))), (lines) => {
    expect(parseLines(Buffer.from(lines.map(formatLine).join("")))).toEqual(lines);
  });
  fc.assert(property, RUNS);
});

it("an object's body", async () => {
  const sizes = fc.oneof(fc.nat(50), fc.integer({ min: BLOCK_BYTES - 2, max: BLOCK_BYTES + 2 }));
  const contents = fc.tuple(sizes, fc.string({ minLength: 1 })).map(([size, fill]) => "".padEnd(size, fill));
  const encode = async (content: string) => {
    const pieces: Uint8Array[] = [];
    for await (const piece of encodeBody("id", [Buffer.from(content.slice(0, 7)), Buffer.from(content.slice(7))]))
      pieces.push(piece);
    return Buffer.concat(pieces);
  };
  const decode = (bytes: Uint8Array, { length: size }: string) =>
    Buffer.concat(
      decodeBlocks(KEY, { id: "id", size }, { first: 0, end: Math.ceil(size / BLOCK_BYTES) }, bytes),
    ).toString();
  await checkFormat(contents, encode, decode, RUNS.numRuns / 5);
});

it("a manifest's container", async () => {
  const fields = [
    { name: "path", type: "string" },
    { name: "sizes", type: { type: "array", items: "int" } },
  ];
  const schema = JSON.stringify({ type: "record", name: "entry", fields });
  await checkFormat(
    fc.array(fc.record({ path: anyText, sizes: fc.array(fc.integer()) }), { minLength: 1 }),
    (records) => encodeAvroFile(schema, { metadata: {}, records }, seededRandom(1), KEY),
    (bytes) => decodeAvroFile(KEY, bytes).records,
  );
});

it("a segment's resident part and its metadata records", () => {
  const rows = fc.uniqueArray(fc.record({ key: anyText, sum: fc.integer(), json: anyText }), {
    selector: ({ key }) => key,
  });
  const property = fc.property(rows, fc.boolean(), fc.uint8Array(), mutation, (rows, hasPlaces, codes, mutate) => {
    const keys = encodeKeys(rows.map(({ key }) => key));
    const header = { shape: { rowCount: rows.length }, keyBytes: keys.bytes.length, hasPlaces, files: [] };
    const vectorChecksums = Int32Array.from(rows, ({ sum }) => sum);
    const places = hasPlaces ? Uint32Array.from(rows.keys()).reverse() : undefined;
    const parts = { header, vectorChecksums, places, keys, codes };
    const { bytes, residentBytes, codesOffset } = segment.encodeSegment(
      KEY,
      parts,
      rows.map(({ json }) => json),
      [],
    );
    const resident = bytes.subarray(0, residentBytes);

    expect(segment.isSoundResidentPart(KEY, resident)).toBe(true);
    const head = segment.decodeHead(resident);
    expect(head).toMatchObject({ header, vectorChecksums, places, keys: { ends: keys.ends, order: keys.order } });
    expect([...head.keys.bytes]).toEqual([...keys.bytes]);
    expect([...bytes.subarray(codesOffset, codesOffset + codes.length)]).toEqual([...codes]);
    const records = rows.map((_, i) =>
      Buffer.from(
        bytes.subarray(residentBytes + (head.metadataEnds[i - 1] ?? 0), residentBytes + head.metadataEnds[i]),
      ),
    );
    expect(records.map((record) => segment.metadataJsonOf(record))).toEqual(rows.map(({ json }) => json));

    const mutated = mutate(resident);
    expect(segment.isSoundResidentPart(KEY, mutated)).toBe(mutated.equals(resident));
    expect(segment.isSoundResidentPart("another/object", resident)).toBe(false);
  });
  fc.assert(property, RUNS);
});
