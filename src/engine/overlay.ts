// Stand-ins for a part of the engine, for a caller that may not reach all of it.
import { refuseRestricted } from "../query/restriction.js";

/** A part with only these members. Calling any other is refused, so one that is added later is closed until it is named. */
export function closed<Part extends object>(action: string, open: Partial<Part> = {}): Part {
  const refusal: object = new Proxy(() => refuseRestricted(action), {
    // It must not pass for a promise.
    get: (_, name) => (name === "then" || typeof name === "symbol" ? undefined : refusal),
  });
  const get = (members: object, name: string | symbol): unknown =>
    Reflect.get(Object.hasOwn(members, name) ? members : refusal, name);
  // It answers to every member that the part has.
  return new Proxy(open, { get }) as Part;
}

/** Some of a part's members, with the methods bound to it. */
export function membersOf<Part extends object, Name extends keyof Part>(
  part: Part,
  ...names: Name[]
): Pick<Part, Name> {
  const bound = (member: unknown): unknown => (typeof member === "function" ? member.bind(part) : member);
  // Each is the part's member of that name.
  return Object.fromEntries(names.map((name) => [name, bound(part[name])])) as Pick<Part, Name>;
}

/** The part, with some members replaced. */
export function overlaid<Part extends object>(part: Part, members: Partial<Part>): Part {
  // What it lacks, it inherits.
  return Object.assign(Object.create(part) as Part, members);
}
