import { quote, refuse } from "../base/errors.js";
import { narrowRestriction, parseRestriction, type Restriction } from "../query/restriction.js";
import type { Caller } from "./caller.js";

/** What a backend takes away from its own view, for one end user. It comes from outside, unchecked. */
export interface Narrowing {
  readonly labels?: unknown;
  readonly filters?: unknown;
  readonly subject?: unknown;
}

const MAX_SUBJECT_LENGTH = 256;

/** Undefined if it restricts nothing. An empty list of labels does. */
export function restrictionOf(given: Narrowing): Restriction | undefined {
  const restriction = parseRestriction(given);
  return restriction.labels || restriction.filters.length > 0 ? restriction : undefined;
}

/** A subject that is already named stays, so that the holder of a token cannot act under another's name. */
export function narrowCaller(caller: Caller, narrowing: Narrowing): Caller {
  const restriction = narrowRestriction(caller.restriction, restrictionOf(narrowing));
  const named = narrowing.subject === undefined ? undefined : checkSubject(narrowing.subject);
  const subject = caller.subject ?? named;
  return { ...caller, ...(restriction && { restriction }), ...(subject !== undefined && { subject }) };
}

function checkSubject(subject: unknown): string {
  if (typeof subject !== "string") refuse("the subject must be a string");
  if (subject === "" || subject.length > MAX_SUBJECT_LENGTH || /[\p{Cc}\p{Cs}]/u.test(subject)) {
    refuse(`the subject ${quote(subject)} must be 1 to ${MAX_SUBJECT_LENGTH} characters, with no control character`);
  }
  return subject;
}
