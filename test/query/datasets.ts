import { seededRandom } from "../../src/base/random.js";
import { clusteredVectors } from "../support/engines.js";

export function uniformVectors(count: number, dimension: number, seed = 1) {
  const random = seededRandom(seed);
  return Array.from({ length: count }, () => Float32Array.from({ length: dimension }, () => 2 * random() - 1));
}

type Maker = (count: number, dimension: number) => Float32Array[];

function scaled(factorOf: (row: number, random: () => number) => number): Maker {
  return (count, dimension) => {
    const random = seededRandom(5);
    return clusteredVectors(count, dimension).map((vector, row) => {
      const factor = factorOf(row, random);
      return vector.map((value) => value * factor);
    });
  };
}

/** The shapes of data that a quantizer finds easy and hard. Queries are drawn from the end of the same list. */
export const SHAPES = {
  clustered: clusteredVectors,
  uniform: uniformVectors,
  "far from the origin": (count, dimension) =>
    clusteredVectors(count, dimension).map((vector) => vector.map((value) => value + 1000)),
  "of wildly different norms": scaled((_, random) => 10 ** (6 * random() - 3)),
  "with a few outliers": scaled((row) => (row % 400 === 7 && row < 2000 ? 1e7 : 1)),
  "of tiny magnitude": scaled(() => 1e-30),
  "of huge magnitude": scaled(() => 1e30),
  "in tight, distant groups": (count, dimension) => {
    const centres = uniformVectors(7, dimension, 9);
    return clusteredVectors(count, dimension).map((vector, row) =>
      vector.map((value, d) => value + 1000 * centres[row % 7][d]),
    );
  },
  "mostly zeros": (count, dimension) => {
    const random = seededRandom(3);
    return uniformVectors(count, dimension).map((vector, row) =>
      vector.map((value, d) => (d === row % dimension || random() < 0.08 ? value : 0)),
    );
  },
} satisfies Record<string, Maker>;
