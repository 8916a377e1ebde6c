import type { Json } from "../../base/json.js";
import type { Pacer } from "../../base/pacer.js";
import { hasElements, type Reading, readTerm } from "../fields/readings.js";
import { type Postings, PostingsBuilder } from "./postings.js";

export interface FieldReading {
  readonly field: string;
  readonly reading: Reading;
}

export function readingIdOf({ field, reading }: FieldReading): string {
  return `${reading} ${field}`;
}

/** One reading's terms in some rows: those of values that are no lists, and those of the elements of lists. */
export interface FieldPart {
  readonly values: Postings;
  readonly elements: Postings;
}

export class FieldPartBuilder {
  private readonly reading: Reading;
  private readonly values = new PostingsBuilder();
  private readonly elements = new PostingsBuilder();

  constructor(reading: Reading) {
    this.reading = reading;
  }

  /** Returns the work that this was, in the units of a Pacer. */
  add(row: number, value: Json): number {
    const { reading } = this;
    if (hasElements(reading, value)) {
      for (const term of new Set(value.map((element) => readTerm(reading, element))))
        if (term !== undefined) this.elements.add(row, term);
    } else {
      const term = readTerm(reading, value);
      if (term !== undefined) this.values.add(row, term);
    }
    return Array.isArray(value) ? (value.length + 1) / 2 : 1 / 4;
  }

  async addAll({ values, elements }: FieldPart, pacer: Pacer): Promise<void> {
    await this.values.addAll(values, pacer);
    await this.elements.addAll(elements, pacer);
  }

  /** `rowCount` is that of the bitmaps in which rows will be marked. */
  async build(pacer: Pacer, rowCount: number): Promise<FieldPart> {
    return { values: await this.values.build(pacer, rowCount), elements: await this.elements.build(pacer) };
  }
}
