import { quote, refuse } from "../../base/errors.js";
import type { Records, Section } from "../../storage/ledger/records.js";
import type { Page, PageRequest } from "./requests.js";

/** The records whose keys begin with `stem`. A page's `next` is the rest of its last key, in base64url. */
export async function readPage<Value>(
  records: Records,
  section: Section<Value>,
  stem: string,
  { prefix = "", after, limit }: PageRequest,
  accepts: (key: string) => boolean = () => true,
): Promise<Page<Value>> {
  if (!(limit >= 1)) refuse(`a page holds at least 1 item, not ${limit}`);
  const items: Value[] = [];
  let lastKey = "";
  const options = { prefix: stem + prefix, after: after ? stem + decodePageToken(after) : undefined };
  for await (const [key, value] of records.scan(section, options)) {
    if (!accepts(key)) continue;
    if (items.length >= limit) return { items, next: encodePageToken(lastKey.slice(stem.length)) };
    items.push(value);
    lastKey = key;
  }
  return { items };
}

export function encodePageToken(name: string): string {
  return Buffer.from(name).toString("base64url");
}

export function decodePageToken(token: string): string {
  const name = Buffer.from(token, "base64url").toString();
  if (encodePageToken(name) !== token) refuse(`${quote(token)} is no page token; pass on the one of the page before`);
  return name;
}

export async function firstOf<Value>(
  records: Records,
  section: Section<Value>,
  prefix = "",
): Promise<Value | undefined> {
  for await (const [, value] of records.scan(section, { prefix })) return value;
  return undefined;
}
