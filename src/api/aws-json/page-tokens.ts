// A token is base64url of: a CRC-32 (4 bytes), then the last name or key of its page (UTF-8). It holds no other state,
// so it works on any node and never expires. The CRC also covers what was listed, which catches a token that is cut
// short or handed to another listing, where it would silently skip rows. It is no secret: a forged one only seeks.
import { checksum } from "../../base/bytes.js";
import { quote } from "../../base/errors.js";
import { refuseField } from "./invalid-fields.js";

/** Says what is being listed. */
export type Listing = readonly (string | number | undefined)[];

const CHECKSUM_BYTES = 4;

export function tokenOf(listing: Listing, last: string | undefined): string | undefined {
  if (last === undefined) return undefined;
  const head = Buffer.alloc(CHECKSUM_BYTES);
  head.writeUInt32BE(checksum(Buffer.from(JSON.stringify([...listing, last]))));
  return Buffer.concat([head, Buffer.from(last)]).toString("base64url");
}

/** The name or key to start after. An empty token asks for the first page. */
export function positionOf(listing: Listing, token: string | undefined, path = "/nextToken"): string | undefined {
  if (!token) return undefined;
  const last = Buffer.from(token, "base64url").subarray(CHECKSUM_BYTES).toString();
  if (tokenOf(listing, last) === token) return last;
  return refuseField(path, `${quote(token)} did not come from this listing; pass a page's token on unchanged`);
}
