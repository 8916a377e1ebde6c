import { refuse } from "../base/errors.js";

/** A key that was read from a file may end in a line break. `source` names it in a message, which must not show it. */
export function bearerHeader(apiKey: unknown, source: string): { authorization: string } {
  const text = typeof apiKey === "string" ? apiKey.trim() : "";
  if (!/^[!-~]+$/.test(text)) refuse(`${source} must be a key or a token, as "serac key create" printed it`);
  return { authorization: `Bearer ${text}` };
}
