import { GIB, MIB } from "../../base/bytes.js";

/** What one document may take. Past a limit it is stored, but not indexed. */
export const DOCUMENT_LIMITS = {
  bytes: 256 * MIB,
  /** After decompression. */
  expandedBytes: 512 * MIB,
  textLength: 32 * MIB,
  /** All the chunks of a document go into one log entry. */
  chunks: 50_000,
  extractionMs: 10 * 60_000,
  residentBytes: 2 * GIB,
} as const;
