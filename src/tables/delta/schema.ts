// A Delta schema in Iceberg's types.
import { createHash } from "node:crypto";
import { z } from "zod";
import { corrupt, messageOf, quote } from "../../base/errors.js";
import { parseDecimalType } from "../decimal.js";
import { MAX_TYPE_DEPTH } from "../metadata-shapes.js";
import type { NameMapping } from "../scan/parquet/name-mapping.js";
import { childrenOf, type IcebergType, type NestedField, type PrimitiveType } from "../schema.js";
import type { DeltaMetadata, Protocol } from "./actions.js";
import { LOG_FOLDER } from "./paths.js";
import { type ColumnMapping, columnMappingOf, unsupported } from "./protocol.js";
import { isWidening } from "./type-widening.js";

export interface DeltaSchema {
  readonly fields: readonly NestedField[];
  readonly mapping: ColumnMapping;
  /** By field id: a struct field's name in files, partition values and statistics. */
  readonly physicalNames: ReadonlyMap<number, string>;
  readonly partitionFields: readonly (NestedField & { readonly type: PrimitiveType })[];
}

const PRIMITIVES = new Map<string, PrimitiveType>(
  Object.entries({
    string: "string",
    long: "long",
    integer: "int",
    short: "int",
    byte: "int",
    float: "float",
    double: "double",
    boolean: "boolean",
    binary: "binary",
    date: "date",
    timestamp: "timestamptz",
    timestamp_ntz: "timestamp",
    variant: "variant",
    void: "unknown",
    null: "unknown",
  } as const),
);

const fieldShape = z.object({
  name: z.string(),
  type: z.unknown(),
  nullable: z.boolean().default(true),
  metadata: z
    .object({
      comment: z.string().optional().catch(undefined),
      "delta.columnMapping.id": z.int().nonnegative().optional(),
      "delta.columnMapping.physicalName": z.string().optional(),
      "delta.typeChanges": z.array(z.object({ fromType: z.string(), toType: z.string() })).optional(),
    })
    .nullish(),
});

const structShape = z.object({ type: z.literal("struct"), fields: z.array(fieldShape) });
const nestedShape = z.discriminatedUnion("type", [
  structShape,
  z.object({ type: z.literal("array"), elementType: z.unknown(), containsNull: z.boolean().default(true) }),
  z.object({
    type: z.literal("map"),
    keyType: z.unknown(),
    valueType: z.unknown(),
    valueContainsNull: z.boolean().default(true),
  }),
  // A type of Spark's, such as its vector, which is stored as another.
  z.object({ type: z.literal("udt"), sqlType: z.unknown() }),
]);

/** Derived ids lie in [2^29, 2^30), far above those that column mapping gives out. */
const FIRST_DERIVED_ID = 2 ** 29;

export function parseSchema(folder: string, protocol: Protocol, metadata: DeltaMetadata): DeltaSchema {
  const provider = metadata.format?.provider ?? "parquet";
  if (provider.toLowerCase() !== "parquet")
    throw unsupported(folder, `has data files of the format ${quote(provider)}`);
  const converter = new Converter(folder, columnMappingOf(folder, protocol, metadata));
  const fields = converter.columnsOf(metadata.schemaString ?? '{"type":"struct","fields":[]}');
  const partitionFields = (metadata.partitionColumns ?? []).map((name) => {
    const field = fields.find((field) => field.name.toLowerCase() === name.toLowerCase());
    if (typeof field?.type !== "string") throw converter.damaged(`lacks its partition column ${quote(name)}`);
    return { ...field, type: field.type };
  });
  return { fields, mapping: converter.mapping, physicalNames: converter.physicalNames, partitionFields };
}

export function nameMappingOf(
  fields: readonly NestedField[],
  physicalNames: DeltaSchema["physicalNames"],
): NameMapping {
  return fields.map(({ id, name, type }) => ({
    names: [physicalNames.get(id) ?? name],
    "field-id": id,
    fields: nameMappingOf(childrenOf(type), physicalNames),
  }));
}

/** The names down to a field: as the user knows them, and as the files do. */
interface Path {
  readonly logical: readonly string[];
  readonly physical: readonly string[];
}

const below = ({ logical, physical }: Path, name: string, physicalName = name): Path => ({
  logical: [...logical, name],
  physical: [...physical, physicalName],
});

class Converter {
  readonly physicalNames = new Map<number, string>();
  private readonly ids = new Set<number>();

  constructor(
    private readonly folder: string,
    readonly mapping: ColumnMapping,
  ) {}

  columnsOf(schemaString: string): NestedField[] {
    let struct;
    try {
      struct = structShape.parse(JSON.parse(schemaString));
    } catch (error) {
      throw this.damaged(`is malformed: ${error instanceof z.ZodError ? error.issues[0]!.message : messageOf(error)}`);
    }
    return struct.fields.map((field) => this.fieldOf(field, { logical: [], physical: [] }));
  }

  damaged(problem: string): Error {
    return corrupt(`${this.folder}/${LOG_FOLDER}`, `has a schema that ${problem}`);
  }

  private fieldOf({ name, type, nullable, metadata }: z.output<typeof fieldShape>, parent: Path): NestedField {
    const physicalName = this.mapping === "none" ? name : metadata?.["delta.columnMapping.physicalName"];
    const path = below(parent, name, physicalName);
    const id = this.mapping === "id" ? metadata?.["delta.columnMapping.id"] : this.derivedId(path);
    if (physicalName === undefined || id === undefined || this.physicalNames.has(id)) {
      throw this.damaged(`gives column ${nameOf(path)} no physical name, or no id of its own`);
    }
    this.physicalNames.set(id, physicalName);
    const change = metadata?.["delta.typeChanges"]?.find(({ fromType, toType }) => !isWidening(fromType, toType));
    if (change) {
      const [from, to] = [quote(change.fromType), quote(change.toType)];
      throw unsupported(this.folder, `changed the type of column ${nameOf(path)} from ${from} to ${to}`);
    }
    const doc = metadata?.comment;
    return { id, name, required: !nullable, type: this.typeOf(type, path), ...(doc && { doc }) };
  }

  private typeOf(type: unknown, path: Path): IcebergType {
    const primitive = typeof type === "string" ? primitiveOf(type) : undefined;
    if (primitive) return primitive;
    const { data: nested } = nestedShape.safeParse(type);
    if (!nested || path.logical.length > MAX_TYPE_DEPTH) {
      throw unsupported(
        this.folder,
        `has the column ${nameOf(path)} of the type ${JSON.stringify(type)?.slice(0, 200)}`,
      );
    }
    switch (nested.type) {
      case "struct":
        return { type: "struct", fields: nested.fields.map((field) => this.fieldOf(field, path)) };
      case "udt":
        return this.typeOf(nested.sqlType, { ...path, logical: [...path.logical, "udt"] });
      case "array": {
        const [id, element] = this.partOf(nested.elementType, below(path, "element"));
        return { type: "list", "element-id": id, element, "element-required": !nested.containsNull };
      }
      case "map": {
        const [keyId, key] = this.partOf(nested.keyType, below(path, "key"));
        const [valueId, value] = this.partOf(nested.valueType, below(path, "value"));
        return {
          type: "map",
          "key-id": keyId,
          key,
          "value-id": valueId,
          value,
          "value-required": !nested.valueContainsNull,
        };
      }
    }
  }

  private partOf(type: unknown, path: Path): [id: number, type: IcebergType] {
    return [this.derivedId(path), this.typeOf(type, path)];
  }

  /**
   * A hash of the physical path, so every node and every version agree without reading the log's history. Turning on
   * column mapping keeps the physical names, and so the ids. Links store these: the hash must never change.
   */
  private derivedId({ physical }: Path): number {
    let offset = createHash("sha256").update(JSON.stringify(physical)).digest().readUInt32BE() % FIRST_DERIVED_ID;
    while (this.ids.has(offset)) offset = (offset + 1) % FIRST_DERIVED_ID;
    this.ids.add(offset);
    return FIRST_DERIVED_ID + offset;
  }
}

const nameOf = ({ logical }: Path): string => quote(logical.join("."));

function primitiveOf(type: string): PrimitiveType | undefined {
  const digits = parseDecimalType(type === "decimal" ? "decimal(10,0)" : type);
  return digits ? `decimal(${digits.precision}, ${digits.scale})` : PRIMITIVES.get(type);
}
