import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { invariant } from "../../../base/errors.js";
import { documentation } from "../schemas.js";

export type JsonSchema = z.core.JSONSchema.BaseSchema;
type Schema = z.core.$ZodType;

/** Turns zod schemas into JSON Schemas, and gathers those that have a name. */
export class Components {
  readonly schemas: Record<string, JsonSchema> = {};
  private readonly standIns = new Map<Schema, JsonSchema>();

  /** As the JSON is before any transform. A named schema becomes a reference, unless it is the one being `defined`. */
  convert(schema: Schema, defined?: Schema): JsonSchema {
    const json = z.toJSONSchema(schema, {
      io: "input",
      unrepresentable: "any",
      override: ({ zodSchema, jsonSchema }) => {
        if (zodSchema !== defined) amend(jsonSchema, this.standInFor(zodSchema));
      },
    });
    return Object.fromEntries(Object.entries(json).filter(([keyword]) => keyword !== "$schema"));
  }

  /** Gives the reference. */
  add(name: string, schema: JsonSchema): JsonSchema {
    invariant(isDeepStrictEqual((this.schemas[name] ??= schema), schema), `only one schema is named ${name}`);
    return { $ref: `#/components/schemas/${name}` };
  }

  private standInFor(schema: Schema): JsonSchema | undefined {
    const told = documentation.get(schema);
    // A description or a refinement makes a copy of a schema, which knows its parent.
    if (!told) return schema._zod.parent && this.standInFor(schema._zod.parent);
    const json =
      this.standIns.get(schema) ??
      ("name" in told ? this.add(told.name, this.convert(schema, schema)) : this.convert(told.plain()));
    this.standIns.set(schema, json);
    return json;
  }
}

function amend(json: JsonSchema, standIn: JsonSchema | undefined): void {
  if (!standIn) return;
  for (const keyword of Object.keys(json)) if (keyword !== "description") delete json[keyword];
  Object.assign(json, standIn);
}
