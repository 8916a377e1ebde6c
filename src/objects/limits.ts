import { GIB, KIB, MIB } from "../base/bytes.js";

export const DAY_MS = 86_400_000;

export const MAX_KEY_BYTES = 1024;
export const MAX_METADATA_BYTES = 2 * KIB;
export const MAX_HEADER_BYTES = 8 * KIB;
export const MAX_OBJECT_TAGS = 10;
export const MAX_BUCKET_TAGS = 50;
export const MAX_TAG_NAME_LENGTH = 128;
export const MAX_TAG_VALUE_LENGTH = 256;
export const MAX_LIFECYCLE_RULES = 1000;
export const MAX_NEWER_VERSIONS = 100;
/** Of a listing, and of the keys in one delete. */
export const MAX_PAGE = 1000;

/** Of an object sent in one piece, and of a part. */
export const MAX_BODY_BYTES = 5 * GIB;
export const MIN_PART_BYTES = 5 * MIB;
export const MAX_PARTS = 10_000;
/** How long one body may take to arrive. After that, a sweep may take it for the remains of a crash. */
export const MAX_STREAMING_MS = DAY_MS;
/** How long a multipart upload stays open if no lifecycle rule covers it. */
export const STALE_UPLOAD_MS = 7 * DAY_MS;
