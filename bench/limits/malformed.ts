// Requests that are wrong, and as costly as the limits let them be.
import { KIB, MIB } from "../../dist/base/bytes.js";
import { seededRandom } from "../../dist/base/random.js";

export interface Malformed {
  readonly name: string;
  readonly method?: string;
  readonly path: string;
  readonly headers?: Record<string, string>;
  readonly body?: () => Buffer;
}

export const INDEX = { bucket: "shop", index: "items" };
export const DIMENSION = 384;

const FULL = 64 * MIB;
/** A string this long just passes in a body that holds no rows. */
const NEAR_LIMIT = 4_100_000;
const IN_INDEX = "/v1/indexes/shop/items";
const QUERY = `{"bucket":"shop","index":"items","vector":${JSON.stringify(Array(DIMENSION).fill(1))},`;
const AWS_INDEX = '{"vectorBucketName":"shop","indexName":"items",';
const signedFor = (service: string) => ({
  authorization: `AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/${service}/aws4_request, Signature=0`,
});
const S3 = signedFor("s3");
const TABLES_ARN = encodeURIComponent("arn:aws:s3tables:us-east-1:000000000000:bucket/lake");

/** `item` as often as fits, or `count` times. */
function filled(head: string, item: string | ((at: number) => string), tail: string, bytes = FULL, count = Infinity) {
  const body = Buffer.allocUnsafe(bytes);
  const room = bytes - Buffer.byteLength(tail);
  let end = body.write(head);
  if (typeof item === "string") {
    const length = Buffer.byteLength(item);
    body.fill(item, end, (end += Math.min(count, Math.floor((room - end) / length)) * length));
  } else {
    for (let at = 0, text; at < count && end + (text = item(at)).length <= room; at++) end += body.write(text, end);
  }
  return body.subarray(0, end + body.write(tail, end));
}

/** Where a list goes, in the bodies of each protocol. */
const LISTS: readonly (Omit<Malformed, "body"> & { readonly head: string })[] = [
  { name: "upsert", path: `${IN_INDEX}/upsert`, head: '{"rows":' },
  { name: "query", path: "/v1/query", head: `${QUERY}"select":` },
  { name: "append", path: "/v1/tables/lake/db.events/append", head: '{"rows":' },
  { name: "PutVectors", path: "/PutVectors", head: `${AWS_INDEX}"vectors":` },
  { name: "Iceberg", path: "/iceberg/v1/lake/namespaces/db/tables/events", head: '{"requirements":[],"updates":' },
  {
    name: "S3 Tables",
    method: "PUT",
    path: `/namespaces/${TABLES_ARN}`,
    headers: signedFor("s3tables"),
    head: '{"namespace":',
  },
];

const random = seededRandom(1);
const names = (count: number, name: (at: number) => string): string =>
  `{${Array.from({ length: count }, (_, at) => `"${name(at)}":1`).join()}},`;

/** Each with the counts that just pass the two limits on parsed size, since those cost most. */
const ITEMS: readonly [name: string, item: string | ((at: number) => string), bulk: number, other: number][] = [
  ["zeros", "0,", 6_280_000, 100_000],
  ["fractions", "0.5,", 3_140_000, 74_000],
  ["{}", "{},", 1_040_000, 29_000],
  ["[0]", "[0],", 1_040_000, 29_000],
  ["distinct strings", (at) => `"k${at}",`, 1_040_000, 32_000],
  ["64-bit integers", "9223372036854775807,", 390_000, 100_000],
  ["distinct names", (row) => names(100, (at) => `f${row}_${at}`), 2080, 80],
  ["shuffled names", () => names(100, () => `f${Math.floor(random() * 5000)}`), 2080, 80],
  ["numbered names", '{"30":1},', 345_000, 12_000],
];

function jsonCases(): Malformed[] {
  return LISTS.flatMap(({ head, name, ...request }) => {
    const isBulk = ["upsert", "append", "PutVectors"].includes(name);
    const cases: [string, () => Buffer][] = [
      ["64 MiB of [", () => filled(head, "[", "")],
      ["64 MiB of digits", () => filled(head, "7", "}")],
      ["64 MiB of spaces", () => filled(head, " ", "x")],
      ["64 MiB of escapes", () => filled(`${head}"`, "\\\\", '"}')],
      ["a string of 64 MiB", () => filled(`${head}["€`, "x", '"]}')],
      ["a name of 64 MiB", () => filled(`${head}[{"`, "x", '":1}]}')],
      ["64 MiB of keys in one object", () => filled(`${head}[{`, (at) => `"f${at}":1,`, '"z":1}]}')],
      ["64 MiB that is not UTF-8", () => filled(`${head}"`, "x", '"}').fill(0xff, FULL - 9, FULL - 8)],
      ...ITEMS.flatMap(([items, item, bulk, other]): [string, () => Buffer][] => [
        [`64 MiB of ${items}`, () => filled(`${head}[`, item, "0]}")],
        [`the most ${items} that are parsed`, () => filled(`${head}[`, item, "0]}", FULL, isBulk ? bulk : other)],
      ]),
    ];
    return cases.map(([what, body]) => ({ ...request, name: `${name}: ${what}`, body }));
  });
}

const VECTOR = JSON.stringify(Array.from({ length: DIMENSION }, () => random() - 0.5));
const row = (at: number): string => `{"key":"k${at}","vector":${VECTOR}},`;
const post = (name: string, path: string, body: () => Buffer): Malformed => ({ name, path, body });
const query = (name: string, head: string, item: string | ((at: number) => string), tail: string, bytes = FULL) =>
  post(`query: ${name}`, "/v1/query", () => filled(QUERY + head, item, `${tail}}`, bytes));
const upsert = (name: string, ...body: Parameters<typeof filled>): Malformed =>
  post(`upsert: ${name}`, `${IN_INDEX}/upsert`, () => filled(...body));
const xml = (name: string, head: string, item: string | ((at: number) => string), tail = "", bytes = 8 * MIB) => ({
  ...post(`S3: ${name}`, "/docs?delete", () => filled(head, item, tail, bytes)),
  headers: S3,
});
const arrow = (name: string, head: Buffer, byte: number): Malformed =>
  post(`load: ${name}`, `${IN_INDEX}/load`, () => Buffer.concat([head, Buffer.alloc(FULL, byte)]));
const get = (name: string, path: string, headers?: Record<string, string>): Malformed => ({
  name,
  method: "GET",
  path,
  headers,
});
const LONG = 90 * KIB;

const OTHERS: readonly Malformed[] = [
  upsert("64 MiB of rows, the last cut short", '{"rows":[', row, '{"key":'),
  upsert("64 MiB of rows, the last wrong", '{"rows":[', row, '{"key":"z","vector":[1]}]}'),
  upsert("64 MiB of tiny vectors", '{"rows":[', '{"key":"a","vector":[1]},', "{}]}"),
  upsert("a million rows", '{"rows":[', '{"key":"a"},', '{"key":"a"}]}', FULL, 1_040_000),
  upsert("64 MiB of long vectors", '{"rows":[', `{"key":"a","vector":[${"0,".repeat(4095)}0]},`, "{}]}"),
  upsert("one vector of 6 million", '{"rows":[{"key":"a","vector":[', "0,", "0]}]}", 12_400_000),
  upsert("the word vector", '{"rows":[', '"vector"', "]}"),
  upsert("a key of 64 MiB", `{"rows":[{"vector":${VECTOR},"key":"`, "k", '"}]}'),
  upsert("metadata of 64 MiB", `{"rows":[{"key":"a","vector":${VECTOR},"metadata":{"a":"€`, "\\n", '"}}]}'),
  upsert(
    "6 million values of metadata",
    '{"rows":[',
    (at) => `{"key":"k${at}","vector":${VECTOR},"metadata":{"a":[${"0,".repeat(19_000)}0]}},`,
    '{"key":"z","vector":[1]}]}',
    FULL,
    320,
  ),
  post("append: the most rows that are parsed, the last wrong", "/v1/tables/lake/db.events/append", () =>
    filled('{"rows":[', (at) => `{"id":${at},"note":"${"n".repeat(20)}"},`, '{"id":"x"}]}', FULL, 780_000),
  ),
  post("batch: the most queries that are parsed", "/v1/query/batch", () =>
    filled('{"queries":[', '{"bucket":"shop","index":"items"},', "{}]}", FULL, 890_000),
  ),
  query("64 MiB of ( in where", '"where":"', "(", '"'),
  query("1 MiB of ( in where", '"where":"', "(", '"', MIB),
  query("1 MiB of OR in where", '"where":"', "a = 1 OR ", '"', MIB),
  query("1 MiB of digits in where", '"where":"a = ', "7", ' x"', MIB),
  query("1 MiB of % in a pattern", '"where":"a LIKE \'', "%_", "'\"", MIB),
  query("a deep filter", '"filter":', '{"$and":[', ""),
  query("a wide filter", '"filter":{"$or":[', '{"a":1},', '{"a":1}]}', 400 * KIB),
  query("a long $in", '"filter":{"a":{"$in":[', "1,", "1]}}", 500 * KIB),
  query("a filter's operator of 64 MiB", '"filter":{"a":{"$', "x", '":1}}'),
  query("a property of 64 MiB", '"', "x", '":1'),
  query("a text of 64 MiB", '"text":"', "word ", '"'),
  query("a cursor of 64 MiB", '"cursor":"', "W1tb", '"'),
  query("a cursor of 4 MiB", '"cursor":"', "W1tb", '"', NEAR_LIMIT),
  post("batch: a cursor of 64 MiB", "/v1/query/batch", () => filled(`{"queries":[${QUERY}"cursor":"`, "W1tb", '"}]}')),
  query("a time of 64 MiB", '"asOf":"', "1", '"'),
  query("a field of 64 MiB", '"topK":0,"groupBy":"', "a.", '"'),
  query("a table's name of 64 MiB", '"lookup":[{"field":"a","table":"', "a.", '"}]'),
  post("scan: a cursor of 4 MiB", "/v1/tables/lake/db.events/scan", () =>
    filled('{"cursor":"', "W1tb", '"}', NEAR_LIMIT),
  ),
  post("create: 4 MiB of columns", "/v1/tables", () =>
    filled('{"bucket":"lake","table":"db.t","columns":"', (at) => `c${at} int,`, '?"}', NEAR_LIMIT),
  ),
  post("create: a type of 64 MiB", "/v1/tables", () =>
    filled('{"bucket":"lake","table":"db.t","columns":"a ', "list<", '"}'),
  ),
  post("ListVectors: a token of 64 MiB", "/ListVectors", () => filled(`${AWS_INDEX}"nextToken":"`, "W1tb", '"}')),
  post("ListIndexes: a token of 64 MiB", "/ListIndexes", () =>
    filled('{"vectorBucketName":"shop","nextToken":"', "W1tb", '"}'),
  ),
  post("a policy of 64 MiB", "/PutVectorBucketPolicy", () =>
    filled('{"vectorBucketName":"shop","policy":"', "[", '"}'),
  ),
  post("an ARN of 64 MiB", "/GetIndex", () => filled('{"indexArn":"arn:', "a:/", '"}')),
  post("a body past the limit", "/v1/query", () => Buffer.alloc(4 * FULL, " ")),
  {
    ...post("a body past the limit, in chunks", "/v1/query", () => Buffer.alloc(2 * FULL, " ")),
    headers: { "transfer-encoding": "chunked" },
  },
  xml("64 MiB of XML", "<Delete>", "<Object/>", "", FULL),
  xml("deep XML", "", "<a>"),
  xml("wide XML", "<Delete>", "<a/>"),
  xml("XML of attributes", "<Delete ", (at) => `a${at}="" `, ">"),
  xml("XML of namespaces", "<Delete ", (at) => `xmlns:a${at}="b" `, ">"),
  xml("XML of entities", "<Delete>", "&amp;"),
  xml("XML of control characters", "<Delete>", "\u0001"),
  xml("XML of control characters in CDATA", "<Delete><![CDATA[", "\u0001"),
  xml("XML of the most control characters", "<Delete>", "\u0001", "", 1_040_000),
  xml("XML of comments", "<Delete>", "a<!---->"),
  xml("a DOCTYPE", "<!DOCTYPE a [", '<!ENTITY a "b">', "]>"),
  {
    name: "S3: 64 MiB that is not aws-chunked",
    method: "PUT",
    path: "/docs/a",
    headers: { ...S3, "x-amz-content-sha256": "STREAMING-UNSIGNED-PAYLOAD-TRAILER" },
    body: () => Buffer.alloc(FULL, "1"),
  },
  arrow("64 MiB that is not Arrow", Buffer.alloc(0), 1),
  arrow("a header of 16 MiB", Buffer.from(Int32Array.of(-1, 16 * MIB).buffer), 4),
  arrow("a file of padding", Buffer.from("ARROW1\0\0"), 0),
  arrow("a file with no message", Buffer.from("ARROW1\0\0"), 1),
  get("headers past the limit", "/v1/indexes", { "x-a": "a".repeat(100 * KIB) }),
  get("a long path", `/v1/indexes/${"a".repeat(LONG)}/b`),
  get("a path of escapes", `/v1/indexes/${"%ff".repeat(LONG / 3)}/b`),
  get("many parameters", `/v1/indexes?${"a=&".repeat(LONG / 3)}`),
  get("a long credential", "/nowhere", { authorization: "/20260101/".repeat(LONG / 10) }),
  get("S3: a long key", `/docs/${"a/".repeat(LONG / 2)}`, S3),
  get("S3: a long token", `/docs?list-type=2&continuation-token=${"W1tb".repeat(LONG / 4)}`, S3),
  get("Iceberg: a long namespace", `/iceberg/v1/lake/namespaces/${"a%1F".repeat(LONG / 4)}`),
];

export const MALFORMED: readonly Malformed[] = [...jsonCases(), ...OTHERS];
