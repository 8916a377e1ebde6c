import { z } from "zod";
import { invariant } from "../../../base/errors.js";
import { documentation } from "../schemas.js";

export type JsonSchema = z.core.JSONSchema.BaseSchema;

/** Turns zod schemas into JSON Schemas, and gathers those that have a name. */
export class Components {
  readonly schemas: Record<string, JsonSchema> = {};

  /** As the JSON is before any transform. A named schema, here or within, becomes a reference. */
  convert(schema: z.ZodType): JsonSchema {
    const json = z.toJSONSchema(schema, {
      io: "input",
      unrepresentable: "any",
      override: ({ zodSchema, jsonSchema }) => this.amend(zodSchema, jsonSchema),
    });
    return Object.fromEntries(Object.entries(json).filter(([keyword]) => keyword !== "$schema"));
  }

  add(name: string, schema: JsonSchema): JsonSchema {
    const known = (this.schemas[name] ??= schema);
    invariant(JSON.stringify(known) === JSON.stringify(schema), `only one schema is named ${name}`);
    return { $ref: `#/components/schemas/${name}` };
  }

  private amend(schema: z.core.$ZodType, json: JsonSchema): void {
    // It says nothing, since every name in JSON is a string, and some generators stumble on it.
    if (JSON.stringify(json.propertyNames) === '{"type":"string"}') delete json.propertyNames;
    const { name, plain } = documentationOf(schema) ?? {};
    const { description, ...rest } = json;
    const shown = plain ? this.convert(plain()) : name !== undefined && !json.$ref && this.add(name, rest);
    if (!shown) return;
    for (const keyword of Object.keys(rest)) delete json[keyword];
    Object.assign(json, shown, description && { description });
  }
}

/** A description or a refinement makes a copy of a schema, which knows its parent. */
function documentationOf(schema: z.core.$ZodType | undefined): ReturnType<typeof documentation.get> {
  return schema && (documentation.get(schema) ?? documentationOf(schema._zod.parent));
}
