// The rows are laid out in two orders, shuffled and by class. Every filter passes stretches of one of the two.
import { exactDistance } from "../../dist/bench/data/nearest-rows.js";
import { mean } from "../../dist/bench/report/spread.js";
import { type Random, randomBelow, sampleBelow, seededRandom } from "../../dist/base/random.js";
import type { LabelledDataset } from "../datasets/labelled.js";
import { TOP_K } from "../suite.js";

/** A filter passes one row in so many. */
export const RARITIES = [2, 10, 100, 1000, 10_000] as const;
export const RELATIONS = ["random", "correlated", "opposed"] as const;
export const FORMS = ["equality", "IN", "range"] as const;

const ORDERS = ["shuffled", "classed"] as const;
const IN_VALUES = 3;
/** The order by class is cut into this many groups of equal size. In Fashion-MNIST they are the classes. */
const GROUPS = 10;
/** An opposed filter keeps to one of this many groups, the farthest from the query. */
const FAR_GROUPS = 3;

export interface Cell {
  readonly rarity: (typeof RARITIES)[number];
  readonly relation: (typeof RELATIONS)[number];
  readonly form: (typeof FORMS)[number];
}

/** One query, and its right answer. */
export interface Question {
  readonly vector: Float32Array;
  readonly where?: string;
  readonly params?: Record<string, string | number>;
  /** The lesser of k and the number of rows that pass. */
  readonly expectedHits: number;
  passes(row: number): boolean;
  /** Whether a row that passes is among the nearest that do. One that ties with the last is as right. */
  isNear(row: number): boolean;
}

type Order = (typeof ORDERS)[number];
/** From one place in an order up to another. */
type Stretch = readonly [number, number];

interface Query {
  readonly vector: Float32Array;
  /** To each row. */
  readonly distances: Float64Array;
  /** The group of its nearest row. */
  readonly ownGroup: number;
  readonly farGroups: readonly number[];
}

export class Workload {
  private readonly count: number;
  private readonly rowAt: Record<Order, Uint32Array>;
  private readonly placeOf: Record<Order, Uint32Array>;
  private readonly queries: readonly Query[];

  constructor(dataset: LabelledDataset) {
    const { rows, queries, labels } = dataset;
    const random = seededRandom(1);
    const line = placesOnLine(dataset);
    const shuffle = (): Uint32Array => sampleBelow(random, rows.length, rows.length);
    const classed = shuffle().sort((a, b) => line.get(labels[a]!)! - line.get(labels[b]!)!);
    this.count = rows.length;
    this.rowAt = { shuffled: shuffle(), classed };
    this.placeOf = { shuffled: invert(this.rowAt.shuffled), classed: invert(classed) };
    this.queries = queries.map((query) => this.survey(dataset, query));
  }

  metadataOf(row: number): Record<string, string | number> {
    const metadata: Record<string, string | number> = {};
    for (const order of ORDERS) {
      const place = this.placeOf[order][row]!;
      metadata[order] = place;
      for (const parts of RARITIES.flatMap((rarity) => [rarity, rarity * IN_VALUES]))
        metadata[`${order}_${parts}`] = `part-${this.partOf(place, parts)}`;
    }
    return metadata;
  }

  unfiltered(): Question[] {
    return this.queries.map((query) => this.answer(query, "shuffled", [[0, this.count]]));
  }

  /** Each query draws its own constants. */
  filtered(cell: Cell): Question[] {
    const random = seededRandom(cell.rarity + RELATIONS.indexOf(cell.relation) * 3 + FORMS.indexOf(cell.form));
    return this.queries.map((query) => this.ask(query, cell, random));
  }

  private ask(query: Query, { rarity, relation, form }: Cell, random: Random): Question {
    const order = relation === "random" ? "shuffled" : "classed";
    const [region, regions] = regionOf(query, { rarity, relation }, random);
    if (form === "range") {
      const [first, end] = this.stretchOf(region, regions);
      const length = Math.min(end - first, Math.ceil(this.count / rarity));
      const from = first + randomBelow(random, end - first - length + 1);
      const where = `${order} >= :low AND ${order} < :high`;
      return {
        ...this.answer(query, order, [[from, from + length]]),
        where,
        params: { low: from, high: from + length },
      };
    }
    const values = form === "IN" ? IN_VALUES : 1;
    const parts = rarity * values;
    const choices = parts / regions;
    const chosen = Array.from(sampleBelow(random, choices, values), (part) => region * choices + part);
    const stretches = chosen.map((part) => this.stretchOf(part, parts));
    const names = chosen.map((_, i) => `:v${i}`).join(", ");
    return {
      ...this.answer(query, order, stretches),
      where: `${order}_${parts} ${form === "IN" ? `IN (${names})` : `= ${names}`}`,
      params: Object.fromEntries(chosen.map((part, i) => [`v${i}`, `part-${part}`])),
    };
  }

  private answer({ vector, distances }: Query, order: Order, stretches: readonly Stretch[]): Question {
    const nearest = new Float64Array(TOP_K).fill(Infinity);
    let matches = 0;
    for (const [from, to] of stretches) {
      matches += to - from;
      for (const row of this.rowAt[order].subarray(from, to)) {
        if (distances[row]! >= nearest[TOP_K - 1]!) continue;
        nearest[TOP_K - 1] = distances[row]!;
        nearest.sort();
      }
    }
    const places = this.placeOf[order];
    return {
      vector,
      expectedHits: Math.min(TOP_K, matches),
      passes: (row) => stretches.some(([from, to]) => places[row]! >= from && places[row]! < to),
      isNear: (row) => distances[row]! <= nearest[TOP_K - 1]!,
    };
  }

  private survey({ rows, metric }: LabelledDataset, query: Float32Array): Query {
    const distances = new Float64Array(rows.length);
    const sums = new Float64Array(GROUPS);
    let nearest = 0;
    const groupOf = (row: number): number => this.partOf(this.placeOf.classed[row]!, GROUPS);
    for (let row = 0; row < rows.length; row++) {
      sums[groupOf(row)]! += distances[row] = exactDistance(metric, rows[row]!, query);
      if (distances[row]! < distances[nearest]!) nearest = row;
    }
    const ownGroup = groupOf(nearest);
    const others = [...sums.keys()].filter((group) => group !== ownGroup).sort((a, b) => sums[b]! - sums[a]!);
    return { vector: query, distances, ownGroup, farGroups: others.slice(0, FAR_GROUPS) };
  }

  private partOf(place: number, parts: number): number {
    return Math.floor((place * parts) / this.count);
  }

  private stretchOf(part: number, parts: number): Stretch {
    return [Math.ceil((part * this.count) / parts), Math.ceil(((part + 1) * this.count) / parts)];
  }
}

/** The part of its order that a filter keeps to, and of how many equal parts it is one. */
function regionOf(query: Query, { rarity, relation }: Omit<Cell, "form">, random: Random): [number, number] {
  if (relation === "random") return [0, 1];
  const isOpposed = relation === "opposed";
  if (rarity === 2) return [query.ownGroup < GROUPS / 2 === isOpposed ? 1 : 0, 2];
  return [isOpposed ? query.farGroups[randomBelow(random, FAR_GROUPS)]! : query.ownGroup, GROUPS];
}

/** Where each class's mean lies between the two that are farthest apart, so that like classes share a half. */
function placesOnLine({ rows, labels }: LabelledDataset): Map<number, number> {
  const [count, dimension] = [rows.length, rows[0]!.length];
  const classes = [...new Set(labels.subarray(0, count))];
  const means = classes.flatMap((label) => {
    const members = [...labels.subarray(0, count).keys()].filter((row) => labels[row] === label);
    return Array.from({ length: dimension }, (_, d) => mean(members.map((row) => rows[row]![d]!)));
  });
  const gap = (a: number, b: number): number => {
    let sum = 0;
    for (let d = 0; d < dimension; d++) sum += (means[a * dimension + d]! - means[b * dimension + d]!) ** 2;
    return sum;
  };
  const pairs = classes.flatMap((_, a) => classes.map((_, b) => [a, b] as const));
  const [left, right] = pairs.reduce((best, pair) => (gap(...pair) > gap(...best) ? pair : best));
  return new Map(classes.map((label, i) => [label, gap(i, left) - gap(i, right)]));
}

function invert(permutation: Uint32Array): Uint32Array {
  const inverse = new Uint32Array(permutation.length);
  permutation.forEach((value, i) => (inverse[value] = i));
  return inverse;
}
