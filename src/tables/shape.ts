import type { z } from "zod";
import { corrupt } from "../base/errors.js";

/** Checks what was decoded from a stored object against the shape that the spec gives it. */
export function parseShape<Shape extends z.ZodType>(key: string, shape: Shape, value: unknown): z.output<Shape> {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  throw corrupt(key, `breaks the Iceberg spec at ${path.join(".") || "its top level"}: ${message}`, result.error);
}
