import { quote } from "../base/errors.js";
import type { ColumnType } from "../vectors/fields/column-types.js";
import { declaredTypes } from "../vectors/fields/schema.js";
import type { Columns } from "./columns.js";
import type { ExistingIndex, IngestOptions } from "./options.js";
import { refuse } from "./source.js";
import { foldName } from "./survey.js";

/** An index's definition is fixed, so a flag may repeat it but not change it. */
export function checkAgreement(
  existing: ExistingIndex,
  options: IngestOptions,
  types: ReadonlyMap<string, ColumnType>,
  { dimension, vector }: Columns,
): void {
  const index = `index ${quote(existing.index)}`;
  const fail = (fact: string, flag: string): never =>
    refuse(`${index} ${fact}; leave out ${flag}, or load into a new index`);
  for (const setting of ["model", "metric", "language"] as const) {
    const [has, wanted] = [existing[setting], options[setting]];
    if (wanted === undefined || wanted === has) continue;
    fail(
      `has ${has === undefined ? `no ${setting}` : `the ${setting} ${quote(has)}`}, not ${quote(wanted)}`,
      `--${setting}`,
    );
  }
  const { textField, schema } = existing;
  if (options.text !== undefined && foldName(options.text) !== foldName(textField ?? "")) {
    const has = textField === undefined ? "has no text column" : `has its text in column ${quote(textField)}`;
    if (textField !== undefined || options.text !== "text") fail(`${has}, not ${quote(options.text)}`, "--text");
  }
  for (const [name, type] of types) {
    const has = declaredTypes(schema).get(name);
    // An undeclared column takes any value, so there the flag only says how to read it.
    if (has !== undefined && has !== type)
      fail(`declares column ${quote(name)} as ${has}, not ${type}`, "that --column");
  }
  if (options.strict && !schema?.strict) fail("is not strict", "--strict");
  const [partitions, wanted] = [schema?.partitionBy, options.partitionBy].map((fields = []) =>
    fields.map(({ column, transform }) => `${transform} of ${quote(column)}`).join(", "),
  );
  if (wanted && wanted !== partitions)
    fail(`is partitioned by ${partitions || "nothing"}, not ${wanted}`, "--partition-by");
  if (dimension !== undefined && dimension !== existing.dimension) {
    const advice = vector && existing.model !== undefined ? "give --no-vector to embed the text, or " : "";
    refuse(
      `the input's vectors have ${dimension} dimensions, and ${index} needs ${existing.dimension}; ${advice}load into a new index`,
    );
  }
}
