// What the schemas of replies are made of. They only describe: no reply is checked at run time.
import { z } from "zod";
import type { Json } from "../../../base/json.js";
import { jsonObject, named, shownAs } from "../schemas.js";

/** Open, since a later release may add properties. */
export const component = <Shape extends z.ZodRawShape>(name: string, shape: Shape): z.ZodObject<Shape> =>
  named(name, z.object(shape));

/** A type that zod cannot spell, such as a pattern of strings. */
export const typed = <Type>(plain: z.ZodType): z.ZodType<Type> => shownAs(z.custom<Type>(), () => plain);

/** An object with one property for each name. Of a record with such keys, generated clients would lose the names. */
export const forEach = <Name extends string, Value>(
  names: readonly Name[],
  value: z.ZodType<Value>,
): z.ZodType<Record<Name, Value>> => typed(z.object(Object.fromEntries(names.map((name) => [name, value]))));

export const text = z.string();
export const texts = z.array(text);
export const flag = z.boolean();
export const amount = z.number();
export const count = amount.meta({ type: "integer" });
export const time = text.meta({ format: "date-time" });
export const json = typed<Json>(z.unknown());
export const metadata = jsonObject;
export const properties = z.record(text, text);

export const indexName = { bucket: text, index: text };
export const next = text.optional().describe("Present if more may follow. Pass it as `after`.");
export const nextCursor = text.optional().describe("Present if more may follow. Pass it as `cursor`.");
export const warnings = texts.optional().describe("What the caller should know, though the request was served.");
export const tables = z
  .record(text, text.nullable())
  .optional()
  .describe("The snapshot of each table that a subquery or a lookup read.");
