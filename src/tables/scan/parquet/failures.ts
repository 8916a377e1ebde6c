import { corrupt, messageOf, SeracError } from "../../../base/errors.js";

export function unreadable(path: string, feature: string): SeracError {
  return new SeracError("unsupported", `stored object "${path}" ${feature}, which this release cannot read`);
}

/** Decoders throw plain errors at bytes that make no sense. */
export function decoding<T>(path: string, part: string, decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    if (error instanceof SeracError) throw error;
    throw corrupt(path, `has a damaged ${part}: ${messageOf(error)}`, error);
  }
}
