import fc from "fast-check";
import avro from "avsc";
import { Readable } from "node:stream";
import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { decodeAvroFile, encodeAvroFile } from "../../src/tables/avro/container.js";
import { type DataFile, decodeManifest, encodeManifest, type ManifestEntry } from "../../src/tables/manifest.js";
import { decodeManifestList, encodeManifestList, type ManifestFile } from "../../src/tables/manifest-list.js";
import { KEY } from "./test-table.js";

const random = seededRandom(4);
const HEADER = {
  schema: { type: "struct", "schema-id": 3, fields: [KEY] },
  spec: { "spec-id": 0, fields: [], sourceTypes: [], types: [] },
  content: 0,
} as const;
const SNAPSHOT = { "snapshot-id": 9n, "sequence-number": 7 };

const FILE: DataFile = {
  content: 0,
  file_path: "s3://b/t/data/é.parquet",
  file_format: "PARQUET",
  partition: {},
  record_count: 10,
  file_size_in_bytes: 2 ** 40,
  column_sizes: null,
  value_counts: [{ key: 1, value: 10 }],
  null_value_counts: [{ key: 1, value: 0 }],
  nan_value_counts: [],
  lower_bounds: [{ key: 1, value: Buffer.of() }],
  upper_bounds: [{ key: 1, value: Buffer.of(255, 0) }],
  key_metadata: null,
  split_offsets: [4],
  equality_ids: null,
  sort_order_id: null,
  referenced_data_file: null,
};
const ENTRY: ManifestEntry = {
  status: 1,
  snapshot_id: 5n,
  sequence_number: 2,
  file_sequence_number: 2,
  data_file: FILE,
};

function listing(bytes: Uint8Array, files = 1): ManifestFile {
  return {
    manifest_path: "s3://b/t/metadata/m.avro",
    manifest_length: bytes.length,
    partition_spec_id: 0,
    content: 0,
    sequence_number: 7,
    min_sequence_number: 2,
    added_snapshot_id: 2n ** 63n - 1n,
    added_files_count: files,
    existing_files_count: 0,
    deleted_files_count: 0,
    added_rows_count: 10 * files,
    existing_rows_count: 0,
    deleted_rows_count: 0,
    partitions: [],
    key_metadata: null,
  };
}

/** A manifest as another writer might leave it. */
function foreignManifest(entry: object, metadata: Record<string, string> = {}): Uint8Array {
  const ours = decodeAvroFile("m", encodeManifest(HEADER, [], random)).metadata;
  return encodeAvroFile(ours["avro.schema"]!, { metadata: { ...ours, ...metadata }, records: [entry] }, random);
}

describe("a manifest", () => {
  it("gives back its entries, with all 64 bits of their snapshot ids", () => {
    const entry = fc.record({
      status: fc.constantFrom(0, 1, 2),
      snapshot_id: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
      sequence_number: fc.nat(),
      file_sequence_number: fc.nat(),
      data_file: fc.string({ unit: "binary" }).map((file_path) => ({ ...FILE, file_path })),
    });
    const property = fc.property(fc.array(entry), (entries) => {
      const bytes = encodeManifest(HEADER, entries, random);
      expect(decodeManifest("m", bytes, listing(bytes, entries.length))).toEqual(entries);
    });
    fc.assert(property, { seed: 4 });
  });

  it("has the header keys and field ids that the spec requires", () => {
    const { metadata } = decodeAvroFile("m", encodeManifest({ ...HEADER, content: 1 }, [], random));
    expect(metadata).toMatchObject({
      schema: JSON.stringify(HEADER.schema),
      "schema-id": "3",
      "partition-spec": "[]",
      "partition-spec-id": "0",
      "format-version": "2",
      content: "deletes",
    });
    expect(metadata["avro.schema"]).toContain(
      '{"name":"snapshot_id","type":["null","long"],"default":null,"field-id":1}',
    );
    expect(metadata["avro.schema"]).toContain('"logicalType":"map"');
  });

  it("lets only added entries inherit their sequence numbers", () => {
    const bare = { ...ENTRY, snapshot_id: null, sequence_number: null, file_sequence_number: null };
    const added = foreignManifest(bare);
    expect(decodeManifest("m", added, listing(added))).toEqual([
      { ...ENTRY, snapshot_id: 2n ** 63n - 1n, sequence_number: 7, file_sequence_number: 7 },
    ]);
    const existing = foreignManifest({ ...bare, status: 0 });
    expect(() => decodeManifest("m", existing, listing(existing))).toThrow("gives no sequence number");
  });

  it("is refused under another format version or an unknown status", () => {
    const newer = foreignManifest(ENTRY, { "format-version": "4" });
    expect(() => decodeManifest("m", newer, listing(newer))).toThrow("has format version 4");
    const odd = foreignManifest({ ...ENTRY, status: 9 });
    expect(() => decodeManifest("m", odd, listing(odd))).toThrow("at 0.status");
  });

  it("is corrupt wherever it is cut", () => {
    const bytes = encodeManifest(HEADER, [ENTRY], random);
    for (let length = 0; length < bytes.length; length++) {
      const short = bytes.subarray(0, length);
      expect(() => decodeManifest("m.avro", short, listing(short))).toThrow('stored object "m.avro"');
    }
  });
});

describe("a manifest list", () => {
  it("gives back its manifests, or none", () => {
    for (const manifests of [[], [listing(Buffer.of(1)), { ...listing(Buffer.of(), 3), content: 1 as const }]]) {
      expect(decodeManifestList("l", encodeManifestList(SNAPSHOT, manifests, random))).toEqual(manifests);
    }
  });

  it("is read by field id when an older writer named its counts differently", () => {
    const manifests = [listing(Buffer.of(1), 4)];
    const { metadata } = decodeAvroFile("l", encodeManifestList(SNAPSHOT, [], random));
    const oldSchema = metadata["avro.schema"]!.replaceAll("_files_count", "_data_files_count");
    const bytes = encodeAvroFile(oldSchema, { metadata, records: manifests }, random);
    expect(Buffer.from(bytes).includes("added_data_files_count")).toBe(true);
    expect(decodeManifestList("l", bytes)).toEqual(manifests);
  });
});

describe("an Avro file", () => {
  const schema = { type: "record", name: "r", fields: [{ name: "n", type: "int" }] } satisfies avro.Schema;
  const records = Array.from({ length: 50 }, (_, n) => ({ n }));

  async function writeWithAvsc(options: object): Promise<Buffer> {
    const encoder = new avro.streams.BlockEncoder(schema, { blockSize: 8, ...options });
    return Buffer.concat(await Readable.from(records).pipe(encoder).toArray());
  }

  it("is read by avsc's own decoder", async () => {
    const bytes = encodeAvroFile(JSON.stringify(schema), { metadata: {}, records }, random);
    expect(await Readable.from([bytes]).pipe(new avro.streams.BlockDecoder()).toArray()).toEqual(records);
  });

  it.each(["null", "deflate"])("is read when avsc wrote it in many %s blocks", async (codec) => {
    expect(decodeAvroFile("f", await writeWithAvsc({ codec })).records).toEqual(records);
  });

  it("is refused by the name of a codec that we lack", async () => {
    const copy = (block: Buffer, done: (error: null, block: Buffer) => void): void => done(null, block);
    const bytes = await writeWithAvsc({ codec: "bzip2", codecs: { bzip2: copy } });
    expect(() => decodeAvroFile("f", bytes)).toThrow('uses the Avro codec "bzip2"');
  });
});
