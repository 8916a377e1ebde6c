// A stored object is someone's data, and is served from the console's origin. These headers keep it from acting there.
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import type { ObjectContent } from "../../engine/browse-operations.js";

const BYTES = "application/octet-stream";
const PDF = "application/pdf";

/** Exactly one media type: of several, with commas between them, a browser would go by the last. */
const MEDIA_TYPE = /^([\w.+-]+\/[\w.+-]+)(?: *; *[\w-]+=(?:[\w.+-]+|"[ !#-+\--[\]-~]*"))*$/;
const TEXT_TYPE = /^text\/|[/+](?:xml|json|x-ndjson|yaml|(?:x-)?(?:java|ecma)script)$/;
const PICTURE_TYPE = /^image\/(?:png|jpeg|gif|webp|avif)$/;
const TEXT_SUFFIX = /\.(?:txt|md|markdown|csv|tsv|log|jsonl?|ya?ml|html?|xml|svg)$/i;
const CHARSET = /; *charset="?([\w-]+)/i;

/**
 * A program gets the stored type. A browser that opens or embeds the object gets plain text, a PDF, a picture or a
 * download, so it is never a page or a script. One that does not say so is held by the sandbox.
 */
export function objectHeaders(key: string, object: ObjectContent, request: IncomingHttpHeaders): OutgoingHttpHeaders {
  const { size, contentEncoding } = object;
  const stored = MEDIA_TYPE.test(object.contentType ?? "") ? object.contentType : undefined;
  const viewed = contentEncoding ? undefined : viewedType(key, stored);
  const isForBrowser = (request["sec-fetch-dest"] ?? "empty") !== "empty";
  return {
    "content-type": (isForBrowser ? viewed : stored) ?? BYTES,
    "content-disposition": `${viewed ? "inline" : "attachment"}; ${fileNameOf(key)}`,
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "x-content-type-options": "nosniff",
    // Another site's page sends no Origin header for a script or a picture.
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
    ...(contentEncoding && { "serac-content-encoding": contentEncoding.replace(/[^ -~]/g, "?") }),
    "content-length": size,
  };
}

/** Undefined if a browser should only save it. The suffix speaks for an object that has no type. */
function viewedType(key: string, stored = BYTES): string | undefined {
  const essence = stored.replace(/ *;.*/, "").toLowerCase();
  const isUntyped = essence === BYTES || essence === "binary/octet-stream";
  if (isUntyped ? /\.pdf$/i.test(key) : essence === PDF) return PDF;
  if (PICTURE_TYPE.test(essence)) return essence;
  const isText = isUntyped ? TEXT_SUFFIX.test(key) : TEXT_TYPE.test(essence);
  return isText ? `text/plain; charset=${CHARSET.exec(stored)?.[1] ?? "utf-8"}` : undefined;
}

/** RFC 6266: a plain name for old clients, and the true one, percent-encoded. */
function fileNameOf(key: string): string {
  // Format characters can reverse a name on screen, and so disguise its suffix.
  const name = key.slice(key.lastIndexOf("/") + 1).replace(/[\p{Cc}\p{Cf}\\]/gu, "_") || "object";
  const encoded = encodeURIComponent(name).replace(/['()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
  return `filename="${name.replace(/[^\w .-]/gu, "_")}"; filename*=UTF-8''${encoded}`;
}
