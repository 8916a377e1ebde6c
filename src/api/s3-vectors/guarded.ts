// S3 Vectors names its resources in the body, so each operation demands its rights once its members are parsed.
import type { z } from "zod";
import { type ActionOf, RIGHT_OF } from "../../access/actions.js";
import type { Right } from "../../access/caller.js";
import { type Need, needsOn, type Target } from "../../access/rights.js";
import { type Call, type Operation, operation, type Output } from "../aws-json/operation.js";

export interface Guarded {
  readonly right: Right;
  readonly operation: Operation;
}

type Input<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

/** `run` is given the very target on which the right was found. */
export function guarded<Shape extends z.ZodRawShape, Found extends Target>(
  action: ActionOf<"s3vectors">,
  members: Shape,
  targetOf: (input: Input<Shape>) => Found,
  run: (target: Found, input: Input<Shape>, call: Call) => Promise<Output>,
): Guarded {
  return {
    right: RIGHT_OF[action],
    operation: operation(members, async (input, call) => {
      const target = targetOf(input);
      await call.permit.demand([...needsOn(target, action), ...furtherNeeds(target, action, input)]);
      return run(target, input, call);
    }),
  };
}

/** For a listing that any key may ask for, and that shows each what it may read. */
export function filtered<Shape extends z.ZodRawShape>(
  members: Shape,
  run: (input: Input<Shape>, call: Call) => Promise<Output>,
): Guarded {
  return { right: "read", operation: operation(members, run) };
}

/** As at AWS, a query or a listing that looks at more than keys needs GetVectors too. */
function furtherNeeds(target: Target, action: ActionOf<"s3vectors">, input: Record<string, unknown>): Need[] {
  if (action !== "s3vectors:QueryVectors" && action !== "s3vectors:ListVectors") return [];
  const hasTexts = Array.isArray(input.queryTexts) && input.queryTexts.length > 0;
  const readsRows = input.returnData || input.returnMetadata || input.filter || hasTexts;
  return readsRows ? needsOn(target, "s3vectors:GetVectors") : [];
}
