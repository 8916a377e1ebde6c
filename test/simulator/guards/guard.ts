import type { SimulationName } from "../names.js";
import type { Focus } from "../plan.js";

/** One rule of the protocol, broken from the test. The product has no switch for it. */
export interface Guard {
  readonly simulation: SimulationName;
  /** The search begins at this seed, which caught the fault when it was last looked for. */
  readonly seed: number;
  /** What the simulator must then say. */
  readonly complaint: RegExp;
  sabotage(): unknown;
  /** For a hazard that few plans meet. */
  readonly focus?: Focus;
  /** Makes the hazard likelier, and does no harm while the guard is whole. */
  provoke?(): unknown;
}

/** By what is wrong. */
export type Guards = Record<string, Guard>;

export const guardOf =
  (simulation: SimulationName) =>
  (seed: number, complaint: RegExp, sabotage: Guard["sabotage"], help?: Pick<Guard, "focus" | "provoke">): Guard => ({
    simulation,
    seed,
    complaint,
    sabotage,
    ...help,
  });

/** No stall or freeze, which would excuse a missing file. */
export const NO_LONG_DELAYS = { hasFreezes: false, faults: { stallMs: 3000 } };

type Method<Owner, Name extends keyof Owner> = Extract<Owner[Name], (...args: never[]) => unknown>;

const undo: (() => void)[] = [];

/**
 * Replaces a method, or what a module exports, until `mendAll`. Unlike a spy it keeps no record of its calls, which
 * would hold on to every node of every run.
 */
export function replace<Owner extends object, Name extends keyof Owner>(
  owner: Owner,
  name: Name,
  make: (
    original: Method<Owner, Name>,
  ) => (this: Owner, ...args: Parameters<Method<Owner, Name>>) => ReturnType<Method<Owner, Name>>,
) {
  const descriptor = Object.getOwnPropertyDescriptor(owner, name);
  if (!descriptor) throw new Error(`there is no ${String(name)} to break; has it moved?`);
  // A name whose value is no function makes `Method` never, and so does not compile.
  Object.defineProperty(owner, name, { configurable: true, value: make(owner[name] as Method<Owner, Name>) });
  undo.push(() => Object.defineProperty(owner, name, descriptor));
}

/** For a private method, of which the types say nothing. */
export function privates(owner: object) {
  return owner as Record<string, (...args: unknown[]) => unknown>;
}

export function mendAll() {
  for (const mend of undo.splice(0).reverse()) mend();
}
