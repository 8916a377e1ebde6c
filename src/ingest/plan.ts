// How the input's records become rows, and what index they need.
import { hasCode, quote } from "../base/errors.js";
import type { Metric } from "../kernels/metric.js";
import { checkDefinition } from "../vectors/check-input.js";
import type { ColumnType } from "../vectors/fields/column-types.js";
import { declaredTypes, type IndexSchema, parseSchema } from "../vectors/fields/schema.js";
import { LIMITS } from "../vectors/limits.js";
import { AS_TEXT, chooseFormat, provenMarksOf } from "./cells/cell-format.js";
import type { CellFormat } from "./cells/read-cell.js";
import { checkAgreement } from "./check-agreement.js";
import type { Columns } from "./columns.js";
import type { ExistingIndex, IngestOptions } from "./options.js";
import { type FoundType, type Profile, widen } from "./profile.js";
import { refuse } from "./source.js";
import type { Survey } from "./survey.js";

export interface Plan {
  readonly columns: Columns;
  /** The metadata field in which the index keeps the text. */
  readonly textField?: string;
  /** For the columns that have cells. */
  readonly formats: ReadonlyMap<string, CellFormat>;
  /** The columns of --column, whose values are converted in any format. */
  readonly converted: ReadonlyMap<string, ColumnType>;
  readonly schema?: IndexSchema;
  readonly metric: Metric;
  /** What a row's own vector must have. */
  readonly dimension?: number;
  /** Whether a row that brings no vector gets one from its text. */
  readonly canEmbed: boolean;
  readonly warnings: readonly string[];
}

const MAX_DECLARED_NAME = 256;

export function makePlan(survey: Survey, columns: Columns, options: IngestOptions, existing?: ExistingIndex): Plan {
  const textField = existing?.textField ?? columns.text?.name;
  const indexTypes = declaredTypes(existing?.schema);
  const spellingsOf = (name: string, flag: string): readonly string[] => {
    const valueless = survey.findEmpty(name) ?? (indexTypes.has(name) && !survey.find(name) ? name : undefined);
    return valueless === undefined ? survey.require(name, `given by ${flag}`).spellings : [valueless];
  };
  const converted = new Map<string, ColumnType>();
  for (const { name, type } of options.columns ?? []) {
    for (const spelling of spellingsOf(name, "--column")) {
      if ((converted.get(spelling) ?? type) !== type) refuse(`--column gives ${quote(name)} two types`);
      if (columns.vector?.spellings.includes(spelling))
        refuse(`column ${quote(name)} holds the vectors, and takes no type`);
      converted.set(spelling, type);
    }
  }
  const partitionBy = options.partitionBy?.map(({ column, transform }) => {
    return { column: spellingsOf(column, "--partition-by")[0]!, transform };
  });
  if (existing) checkAgreement(existing, { ...options, partitionBy }, converted, columns);

  const warnings: string[] = [];
  const declared = new Map([...indexTypes, ...converted]);
  const formats = chooseFormats(survey, columns, declared, options, existing, warnings);
  const metric = existing?.metric ?? options.metric ?? "cosine";
  const dimension = existing?.dimension ?? columns.dimension;
  if (dimension !== undefined) checkDefinition({ dimension, metric, nonFilterableFields: [] });
  const canEmbed = columns.dimension === undefined || (existing?.model ?? options.model) !== undefined;
  const plan = { columns, textField, formats, converted, metric, dimension, canEmbed, warnings };
  return { ...plan, schema: existing ? existing.schema : chooseSchema(survey, plan, { ...options, partitionBy }) };
}

function chooseFormats(
  survey: Survey,
  { text, key, vector }: Columns,
  declared: ReadonlyMap<string, ColumnType>,
  { decimal, dateOrder }: IngestOptions,
  existing: ExistingIndex | undefined,
  warnings: string[],
): Map<string, CellFormat> {
  const others = [...survey.profiles].filter(
    ([name]) => !text?.spellings.includes(name) && !vector?.spellings.includes(name),
  );
  const provenMarks = provenMarksOf(
    others.filter(([name]) => declared.get(name) !== "string").map(([, { cells }]) => cells),
  );
  const warn = (message: string): void => void warnings.push(message);
  const conventions = { decimal, dateOrder, provenMarks, separators: survey.separators, warn };
  const storedAsText = new Set(existing?.table.columns.flatMap(({ field, type }) => (type === "string" ? field : [])));
  const formats = new Map<string, CellFormat>();
  for (const [name, { cells: tally, valueType }] of others) {
    const isKey = key?.spellings.includes(name) ?? false;
    // Zip codes that happen to have no leading zero in this file stay what they are in other files.
    const isCode = tally.kinds.has("number") && (storedAsText.has(name) || valueType === "string");
    const type = declared.get(name);
    formats.set(name, isCode && !type ? AS_TEXT : chooseFormat({ name, tally, declared: type, isKey }, conventions));
  }
  return formats;
}

/** Undefined if there is nothing to declare. */
function chooseSchema(
  survey: Survey,
  plan: Plan,
  { partitionBy = [], strict }: IngestOptions,
): IndexSchema | undefined {
  const asked = new Map(plan.converted);
  const offered = new Map<string, ColumnType>();
  for (const [name, format] of plan.formats) {
    if (asked.has(name)) continue;
    const profile = survey.profiles.get(name)!;
    const type = typeOf(profile, format);
    if (strict || partitionBy.some(({ column }) => column === name)) {
      if (type === "mixed") {
        refuse(
          `${strict ? "--strict" : "--partition-by"} needs a type for column ${quote(name)}, and none fits all its values; give one with --column`,
        );
      }
      asked.set(name, type ?? "string");
    } else if (type && type !== "mixed" && isWorthDeclaring(name, profile, type)) offered.set(name, type);
  }
  if (asked.size + offered.size + partitionBy.length === 0 && !strict) return undefined;
  const room = Math.max(0, LIMITS.declaredColumns - asked.size - 1);
  const chosen = new Map([...[...offered].slice(0, room), ...asked]);
  const names = [...survey.profiles.keys()].filter((name) => chosen.has(name));
  const columns = names.map((name) => ({ name, type: chosen.get(name)! }));
  try {
    return parseSchema({ columns, partitionBy, strict }, plan.textField);
  } catch (error) {
    if (!hasCode(error, "invalid") || !error.message.includes("does not apply")) throw error;
    return refuse(`${error.message}; --column gives the column another type`);
  }
}

function typeOf(profile: Profile, { type }: CellFormat): FoundType | undefined {
  const { cells, arrayType, valueType, hasBigInteger } = profile;
  const ofCells = type === "array" ? (arrayType ?? "list<string>") : type;
  const found = cells.cells > 0 || cells.hasNullSpelling ? widen(valueType, ofCells) : valueType;
  return (hasBigInteger || cells.hasBigInteger) && found?.includes("double") ? "mixed" : found;
}

/** A file's own types are; of what is inferred, only that which JSON has no type for. */
function isWorthDeclaring(name: string, { cells, valueType, hasUntypedValues }: Profile, type: ColumnType): boolean {
  if (hasUntypedValues || name === "" || name.length > MAX_DECLARED_NAME) return false;
  return valueType !== undefined || type === "date" || type === "timestamp" || (type === "double" && cells.hasInfinity);
}
