// Small changes to a valid request, of the kinds that a careless client or a broken proxy makes.
import { isJsonObject, type Json, parseJson, stringifyJson } from "../../../src/base/json.js";
import { ODD_JSON } from "../odd-json.js";

export interface WireRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body: Buffer;
}

const NUMBERS = [
  "0",
  "-1",
  "-0",
  "0.5",
  "2",
  "10001",
  "2147483648",
  "9007199254740993",
  "-9223372036854775809",
  "1e21",
  "1e308",
];
const TEXTS = [
  ...[
    "",
    " ",
    ".",
    "..",
    "/",
    "../..",
    "a/",
    "a..b",
    "*",
    "%",
    "\\",
    "'",
    '"',
    "<",
    "&",
    "\0",
    "\r\n",
    "\u001f",
    "é€😀",
    "\ufeff",
  ],
  ...["__proto__", "constructor", "toString", "null", "NaN", "true", "vectors", "main", "_key", "x".repeat(5000)],
  ...[
    "0000-00-00T00:00:00Z",
    "+275760-09-13T00:00:00Z",
    "9999-12-31T23:59:60Z",
    "1969-12-31",
    "W10",
    "bnVsbA.",
    "[]",
    "{}",
  ],
  ...NUMBERS,
];
const BAD_ESCAPES = ["%", "%zz", "%ff", "%c0%80", "%ed%a0%80", "%2", "%2f", "%00"];
/** Each goes with values near its own form, and with any text. */
const HEADERS: Record<string, string[]> = {
  range: ["bytes=0-", "bytes=-0", "bytes=5-1", "bytes=99999999999999999999-", "bytes=0-0,1-1"],
  "if-match": ["*", '"', 'W/"a"'],
  "if-none-match": ["*", ","],
  "if-modified-since": ["Thu, 01 Jan 1970 00:00:00 GMT", "Fri, 99 Foo 275761"],
  "content-type": [";", "a/b; c", "multipart/form-data", "text/html"],
  "content-encoding": ["gzip", "aws-chunked"],
  "content-md5": ["AAAAAAAAAAAAAAAAAAAAAA=="],
  authorization: [
    "Bearer",
    "AWS a:b",
    "AWS4-HMAC-SHA256",
    "Bearer serac_",
    "AWS4-HMAC-SHA256 Credential=/20260101//s3/aws4_request",
  ],
  origin: ["null", "http://"],
  "idempotency-key": [],
  "x-request-id": [],
  "x-serac-labels": ['["a"]', "[]", "[1]", '[""]', '["\\ud800"]'],
  "x-serac-filter": ['{"word":"shop"}', '{"$and":[]}', '{"a":{"$in":1}}', '{"__proto__":1}'],
  "x-serac-subject": [],
};
const S3_HEADERS: Record<string, string[]> = {
  "x-amz-copy-source": ["shop/a.txt?versionId=", "/shop", "shop/%zz", "?"],
  "x-amz-copy-source-range": ["bytes=0-99999999999999999999", "bytes=1-0"],
  "x-amz-content-sha256": ["STREAMING-UNSIGNED-PAYLOAD-TRAILER", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"],
  "x-amz-decoded-content-length": ["1"],
  "x-amz-checksum-crc32": ["AAAAAA=="],
  "x-amz-checksum-algorithm": ["SHA1", "CRC64NVME"],
  "x-amz-tagging": ["a=%zz", "=&=", "a=b&a=c"],
  "x-amz-meta-a": ["=?UTF-8?B?/w==?=", "=?x?Q?=?="],
  "x-amz-object-lock-retain-until-date": ["9999-12-31T00:00:00Z"],
  "x-amz-server-side-encryption": ["AES256", "aws:kms"],
  expires: [],
  "content-disposition": ['attachment; filename="é"'],
};
const PARAMETERS = [
  ...[
    "prefix",
    "delimiter",
    "marker",
    "max-keys",
    "continuation-token",
    "start-after",
    "key-marker",
    "version-id-marker",
  ],
  ...["versionId", "partNumber", "encoding-type", "response-content-type", "response-expires", "X-Amz-Credential"],
  ...[
    "pageToken",
    "pageSize",
    "parent",
    "snapshots",
    "purgeRequested",
    "continuationToken",
    "maxTables",
    "after",
    "limit",
  ],
];

export function mutator(random: () => number): (request: WireRequest) => WireRequest {
  const below = (count: number) => Math.floor(random() * count);
  const pick = <Item>(items: readonly Item[]) => items[below(items.length)];
  /** Within a condition, a type or an ARN, a part is changed. */
  const nearby = (text: string) => {
    const at = below(text.length + 1);
    return random() < 0.5 ? pick(TEXTS) : text.slice(0, at) + pick(TEXTS) + text.slice(at + below(6));
  };
  const inUrl = (text: string) =>
    random() < 0.2 ? text + pick(BAD_ESCAPES) : encodeURIComponent(nearby(text).toWellFormed());
  const inHeader = (text: string) =>
    Buffer.from(text)
      .toString("latin1")
      .replace(/[^ -~\x80-\xff]/g, "\t");

  const changeJson = (value: Json): string => {
    const places: unknown[] = [];
    const visit = (replace: (item: unknown) => unknown) => stringifyJson(walk(value, replace));
    visit((item) => (places.push(item), item));
    const place = below(places.length);
    const found = places[place];
    let json = pick([...ODD_JSON, stringifyJson(pick(places))]);
    if (random() < 0.75) {
      if (typeof found === "string") json = JSON.stringify(nearby(found));
      else if (typeof found === "number") json = pick(NUMBERS);
      else if (Array.isArray(found)) json = stringifyJson(random() < 0.5 ? [...found, ...found] : found.slice(1));
      else if (isJsonObject(found)) {
        const entries = Object.entries(found);
        const [, moved = null] = entries.splice(below(entries.length), 1)[0] ?? [];
        json = stringifyJson(Object.fromEntries(random() < 0.6 ? entries : [...entries, [pick(TEXTS), moved]]));
      }
    }
    let at = 0;
    return visit((item) => (at++ === place ? "@@" : item)).replace('"@@"', () => json);
  };
  const changeXml = (xml: string): string => {
    const leaf = pick([...xml.matchAll(/<(\w+)>([^<]*)<\/\1>/g)]);
    if (!leaf) return nearby(xml);
    const [whole, name, text] = leaf;
    const changed = `<${name}>${nearby(text)}</${name}>`;
    return xml.replace(whole, () =>
      pick([changed, changed, changed, "", whole + whole, `<${name}>${whole}</${name}>`]),
    );
  };
  const changeBytes = (body: Buffer): Buffer => {
    if (random() < 0.3) return body.subarray(0, below(body.length));
    const copy = Buffer.from(body);
    copy[below(copy.length)] = pick([0, 0x7f, 0x80, 0xff, below(256)]);
    return copy;
  };

  const changeBody = (request: WireRequest): WireRequest => {
    const text = request.body.toString();
    let body = changeBytes(request.body);
    if (random() < 0.9 && text.startsWith("{")) body = Buffer.from(changeJson(parseJson(text)));
    else if (random() < 0.9 && text.startsWith("<")) body = Buffer.from(changeXml(text));
    // Or the body would be refused for its checksum, unread.
    const headers = Object.entries(request.headers).filter(([name]) => !/sha256|checksum|md5/.test(name));
    return { ...request, body, headers: Object.fromEntries(headers) };
  };
  const changeUrl = (request: WireRequest): WireRequest => {
    const { path } = request;
    const part = pick([...path.matchAll(/(?<=[/=])[^/?&=]+/g)].slice(path.startsWith("/v1/") ? 1 : 0));
    if (part && random() < 0.7) {
      const changed = inUrl(decodeURIComponent(part[0]));
      return { ...request, path: path.slice(0, part.index) + changed + path.slice(part.index + part[0].length) };
    }
    const name = pick([...PARAMETERS, ...new URL(path, "http://localhost").searchParams.keys()]);
    return { ...request, path: `${path}${path.includes("?") ? "&" : "?"}${name}=${inUrl("")}` };
  };
  const changeHeader = (request: WireRequest): WireRequest => {
    const known = { ...HEADERS, ...(request.headers.authorization?.includes("/s3/") && S3_HEADERS) };
    const name = pick([...Object.keys(known), ...Object.keys(request.headers)]);
    const value = pick([...(known[name] ?? []), nearby(request.headers[name] ?? "")]);
    return { ...request, headers: { ...request.headers, [name]: inHeader(value) } };
  };
  const changeMethod = (request: WireRequest): WireRequest => ({
    ...request,
    method: pick(["GET", "HEAD", "PUT", "POST", "PATCH", "OPTIONS", "PROPFIND"]),
  });

  return (request) => {
    const forBody = request.body.length > 3 ? Array<typeof changeBody>(14).fill(changeBody) : [];
    return pick([...forBody, changeUrl, changeUrl, changeUrl, changeHeader, changeHeader, changeMethod])(request);
  };
}

/** Parents before their children. */
function walk(value: unknown, replace: (item: unknown) => unknown): unknown {
  const item = replace(value);
  if (Array.isArray(item)) return item.map((each) => walk(each, replace));
  if (!isJsonObject(item)) return item;
  return Object.fromEntries(Object.entries(item).map(([name, each]) => [name, walk(each, replace)]));
}
