import { invariant } from "../base/errors.js";
import { compileLike } from "../query/sql/like.js";

/** A policy's pattern, in which `*` is any text and `?` any one character. */
export interface Wildcard {
  matches(text: string): boolean;
  /** True only if it matches every text with this beginning. */
  matchesAll(prefix: string): boolean;
  /** False only if it matches no text with this beginning. */
  matchesSome(prefix: string): boolean;
}

const AS_LIKE: Readonly<Record<string, string>> = { "*": "%", "?": "_", "%": "\\%", _: "\\_", "\\": "\\\\" };

/** It is matched as LIKE is, without backtracking. Throws if LIKE would refuse it. */
export function compileWildcard(pattern: string): Wildcard {
  const wildAt = pattern.search(/[*?]/);
  const head = wildAt < 0 ? pattern : pattern.slice(0, wildAt);
  const matches = matcherOf(pattern, head);
  return {
    matches,
    matchesAll: (prefix) => pattern.endsWith("*") && matches(prefix),
    matchesSome: (prefix) => head.startsWith(prefix) || (wildAt >= 0 && prefix.startsWith(head)),
  };
}

function matcherOf(pattern: string, head: string): Wildcard["matches"] {
  if (head === pattern) return (text) => text === head;
  if (!/[^*]/.test(pattern.slice(head.length))) return (text) => text.startsWith(head);
  const like = pattern.replace(/[*?%_\\]/g, (character) => AS_LIKE[character]!);
  const condition = compileLike(like, "\\", false, 0);
  invariant(condition.kind === "pattern" && condition.matches, "a pattern that is more than a prefix has a matcher");
  return condition.matches;
}
