// Which columns of the input hold the text, the key and the vector.
import { quote } from "../base/errors.js";
import { UNWRAP_ADVICE } from "./formats/json.js";
import type { ExistingIndex, IngestOptions } from "./options.js";
import type { Profile } from "./profile.js";
import { refuse, type Source } from "./source.js";
import type { Column, Survey } from "./survey.js";

export interface Columns {
  /** Only an input with vectors can do without. */
  readonly text?: Column;
  /** Without one, a row's key is a hash of its content. */
  readonly key?: Column;
  readonly vector?: Column;
  /** Of the input's vectors, if it has any. */
  readonly dimension?: number;
  /** Every row is from Serac's own export, and has its key and vector beside its fields. */
  readonly isExport: boolean;
  /** The input is a table, which its reader cannot mend, so a row with an unfit vector is left out and not refused. */
  readonly skipsUnfitVectors?: boolean;
}

const TEXT_NAMES = ["text", "content", "body"];
const KEY_NAMES = ["id", "_id", "key"];
const VECTOR_NAMES = ["vector", "vectors", "embedding", "embeddings"];
export const USUAL_NAMES = [...TEXT_NAMES, ...KEY_NAMES, ...VECTOR_NAMES];

export function chooseColumns(
  survey: Survey,
  options: IngestOptions,
  existing?: ExistingIndex,
  { table, identifiers = [] }: Partial<Source> = {},
): Columns {
  const isExport = survey.exportedRows === survey.rows;
  if (isExport) checkExportFlags(options);
  const key = isExport ? undefined : chooseKey(survey, options, identifiers);
  const vector = isExport ? undefined : chooseVector(survey, options);
  const lengths = vector
    ? survey.profilesOf(vector).map((profile) => (table ? commonestLengthOf(profile) : profile.vectorLength))
    : [];
  const dimension = lengths.find(Boolean) ?? survey.exportedDimension;
  if (vector && dimension === undefined) {
    refuse(`column ${quote(vector.name)}, given by --vector, holds no array of numbers such as [0.1, 0.2]`);
  }
  const found = { key, vector, dimension, isExport, ...(table && { skipsUnfitVectors: true }) };
  return { ...found, text: chooseText(survey, options, existing, found) };
}

/** Of two that are equally common, the longer: a vector is more often cut short than padded. */
function commonestLengthOf({ vectorLengths }: Profile): number | undefined {
  return [...vectorLengths].sort(([a, ofA], [b, ofB]) => ofB - ofA || b - a)[0]?.[0];
}

function checkExportFlags({ key = "key", vector = "vector" }: IngestOptions): void {
  if (key === "key" && vector === "vector") return;
  refuse("the input is Serac's own export, which has its keys and vectors; leave out --key, --vector and --no-vector");
}

function chooseKey(survey: Survey, { key }: IngestOptions, identifiers: readonly string[]): Column | undefined {
  if (key !== undefined) return survey.require(key, "given by --key");
  // Where it takes several columns to identify a row, one named "id" does not.
  if (identifiers.length > 0) return identifiers.length === 1 ? survey.find(identifiers[0]!) : undefined;
  return KEY_NAMES.reduce<Column | undefined>((found, name) => found ?? survey.find(name), undefined);
}

function chooseVector(survey: Survey, { vector }: IngestOptions): Column | undefined {
  if (vector !== undefined) return vector === false ? undefined : survey.require(vector, "given by --vector");
  const [first, second] = VECTOR_NAMES.flatMap((name) => survey.find(name) ?? []).filter((column) =>
    survey.profilesOf(column).some(({ vectorLength }) => vectorLength !== undefined),
  );
  if (!first || !second) return first;
  return refuse(`columns ${quote(first.name)} and ${quote(second.name)} both hold vectors; name one with --vector`);
}

function chooseText(
  survey: Survey,
  { text }: IngestOptions,
  existing: ExistingIndex | undefined,
  { key, vector, dimension, isExport }: Columns,
): Column | undefined {
  const hasVectors = dimension !== undefined;
  if (text !== undefined) return survey.require(text, "given by --text");
  if (existing) {
    if (hasVectors) return existing.textField === undefined ? undefined : survey.find(existing.textField);
    return survey.require(existing.textField ?? TEXT_NAMES[0]!, "which the index embeds");
  }
  if (survey.rows === 1 && survey.nestedRows !== undefined && !hasVectors) {
    refuse(
      `the input is one row, whose field ${quote(survey.nestedRows)} holds objects; ${UNWRAP_ADVICE}, or else give --text`,
    );
  }
  // An export's values are not converted, and an index's text must be a string.
  const canBeText = ({ textLength, valueType }: Profile): boolean =>
    textLength > 0 && (!isExport || valueType === "string");
  for (const name of TEXT_NAMES) {
    const column = survey.find(name);
    if (column && survey.profilesOf(column).some(canBeText)) return column;
  }
  // A failed export must not lead to an index of some other column.
  const empty = hasVectors ? undefined : TEXT_NAMES.map((name) => survey.findEmpty(name)).find(Boolean);
  if (empty !== undefined) refuse(`column ${quote(empty)} is empty in every row; choose another with --text`);
  const taken = [...(key?.spellings ?? []), ...(vector?.spellings ?? [])];
  // Beside vectors, a column of labels or file names is not worth a keyword index.
  const [wordiest] = [...survey.profiles]
    .filter(
      ([name, profile]) => !taken.includes(name) && canBeText(profile) && (!hasVectors || profile.hasSeveralWords),
    )
    .sort((a, b) => b[1].textLength - a[1].textLength);
  if (wordiest || hasVectors) return wordiest && survey.find(wordiest[0]);
  return refuse(`found no column of text to embed; ${survey.listing()}; name one with --text or --vector`);
}
