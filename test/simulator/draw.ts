import { type Random, randomBelow } from "../../src/base/random.js";

export const pick = <T>(random: Random, items: readonly T[]) => items[randomBelow(random, items.length)];

/** Each doubling is as likely as any other. */
export const logUniform = (random: Random, least: number, most: number) => least * (most / least) ** random();

export function pickWeighted<T extends { readonly weight: number }>(random: Random, items: readonly T[]) {
  let left = random() * items.reduce((sum, { weight }) => sum + weight, 0);
  return items.find(({ weight }) => (left -= weight) < 0)!;
}
