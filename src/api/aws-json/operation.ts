import { z } from "zod";
import { quote } from "../../base/errors.js";
import { isJsonObject } from "../../base/json.js";
import type { Engine } from "../../engine/engine.js";
import type { Permit } from "../rights/permit.js";
import { parseMembers } from "./members.js";

/** What an operation may use while it answers one request. */
export interface Call {
  /** As the caller sees it. */
  readonly engine: Engine;
  readonly permit: Permit;
  /** For the ARNs in the answer. */
  readonly region: string;
  /** Tells the caller, in a header. */
  warn(message: string): void;
  /** Tells the operator. */
  notify(message: string): void;
}

/** The body of an answer: a value, JSON text that is already written, or nothing. */
export type Output = object | string | void;

export type Operation = (call: Call, input: unknown) => Promise<Output>;

/** AWS ignores the members that it does not know. So does this, but says so, since one may be a setting or a typo. */
export function operation<Shape extends z.ZodRawShape>(
  members: Shape,
  run: (input: z.output<z.ZodObject<Shape>>, call: Call) => Promise<Output>,
): Operation {
  let schema: z.ZodObject<Shape> | undefined;
  return (call, input = {}) => {
    const unknown = isJsonObject(input) ? Object.keys(input).find((name) => !Object.hasOwn(members, name)) : undefined;
    if (unknown !== undefined) call.warn(`unknown member ${quote(unknown)} was ignored`);
    schema ??= z.compile(z.object(members));
    return run(parseMembers(schema, input), call);
  };
}
