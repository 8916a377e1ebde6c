import { z } from "zod";
import type { Content, InPath, RequestOf } from "../../../contract/api.js";
import type { OperationName } from "../../../contract/endpoints.js";
import { list, number } from "../schemas.js";

/** A schema for every property, optional ones too, so that one added to an operation cannot be forgotten here. */
export type ShapeOf<Request> = { readonly [Name in keyof Required<Request>]: z.ZodType<Request[Name]> };

/** For each operation, what its request holds beside its path and its bytes. */
export type RequestShapes = {
  readonly [Name in OperationName]: ShapeOf<Omit<RequestOf<Name>, InPath<Name> | keyof Content>>;
};

export const text = z.string().optional();
export const flag = z.boolean().optional();
export const amount = number.optional();
/** The engine refuses a fraction, and says what the range is. */
export const whole = amount.meta({ type: "integer" });
export const texts = list(z.string()).optional();
export const metric = z.enum(["cosine", "euclidean", "dot"]);
