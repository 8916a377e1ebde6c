import { isDeepStrictEqual } from "node:util";
import { quote, refuse } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import { isKnownType } from "../metadata-shapes.js";
import {
  allFieldsOf,
  checkFields,
  fieldIdsOf,
  isOpaqueType,
  type NestedField,
  pathToField,
  sameFields,
  type Schema,
} from "../schema.js";
import { type Draft, nextId, without } from "./draft.js";
import type { UpdateOf } from "./updates.js";

const schemaIdsOf = ({ metadata }: Draft): number[] => metadata.schemas.map((schema) => schema["schema-id"]);

export function addSchema(draft: Draft, { schema, "last-column-id": claimed }: UpdateOf<"add-schema">): void {
  const { metadata } = draft;
  checkSchema(schema, metadata["format-version"]);
  const lastId = Math.max(metadata["last-column-id"], claimed ?? 0);
  draft.set("last-column-id", nextId(fieldIdsOf(schema.fields), lastId + 1) - 1);
  const same = metadata.schemas.find((known) => sameSchema(known, schema));
  const id = same?.["schema-id"] ?? nextId(schemaIdsOf(draft), 0);
  if (!same) draft.set("schemas", [...metadata.schemas, { ...schema, "schema-id": id }]);
  draft.lastAdded.set("schema", id);
}

export function setCurrentSchema(draft: Draft, id: number): void {
  draft.set("current-schema-id", draft.resolve("schema", id, schemaIdsOf(draft)));
}

export function removeSchemas(draft: Draft, ids: readonly number[]): void {
  const { "current-schema-id": current, schemas } = draft.metadata;
  const removed = new Set(ids);
  if (removed.has(current)) refuse(`schema ${current} is the current one, and cannot be removed`);
  draft.set(
    "schemas",
    without(schemas, (schema) => removed.has(schema["schema-id"])),
  );
}

/** It comes before anything that walks the types, since a request's shape leaves them unchecked. */
export function checkTypesKnown({ fields }: Schema): void {
  const field = fields.find(({ type }) => !isKnownType(type));
  if (!field) return;
  refuse(`column ${quote(field.name)} has the type ${stringifyJson(field.type).slice(0, 200)}, which Iceberg lacks`);
}

function checkSchema(schema: Schema, formatVersion: number): void {
  checkTypesKnown(schema);
  checkFields(schema.fields);
  for (const field of allFieldsOf(schema.fields)) {
    const feature = formatVersion < 3 && version3FeatureOf(field);
    if (feature) {
      refuse(
        `column ${quote(field.name)} has ${feature}, which needs format version 3; the table has version ${formatVersion}`,
      );
    }
    if (field.type === "unknown" && field.required) refuse(`column ${quote(field.name)} of type unknown is required`);
  }
  for (const id of schema["identifier-field-ids"] ?? []) {
    const path = pathToField(schema.fields, id);
    const type = path?.at(-1)?.type;
    if (typeof type === "string" && type !== "float" && type !== "double" && path?.every(({ required }) => required)) {
      continue;
    }
    refuse(`identifier field ${id} must be a required column of a primitive type other than float and double`);
  }
}

function version3FeatureOf({ type, "initial-default": initialDefault }: NestedField): string | undefined {
  if (typeof type === "string" && (type === "unknown" || type.endsWith("_ns") || isOpaqueType(type))) {
    return `the type ${type}`;
  }
  return (initialDefault ?? null) === null ? undefined : "an initial default";
}

function sameSchema(a: Schema, b: Schema): boolean {
  const restOf = (schema: Schema): unknown => [
    new Set(schema["identifier-field-ids"]),
    allFieldsOf(schema.fields).map((field) => [field["initial-default"] ?? null, field["write-default"] ?? null]),
  ];
  return sameFields(a.fields, b.fields) && isDeepStrictEqual(restOf(a), restOf(b));
}
