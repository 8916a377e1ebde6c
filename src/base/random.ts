import { randomInt } from "node:crypto";

/** A source of uniform numbers in [0, 1), injected so that builds and simulations can be replayed. */
export type Random = () => number;

const SYSTEM_RANGE = 2 ** 47;

export const systemRandom: Random = () => randomInt(SYSTEM_RANGE) / SYSTEM_RANGE;

/** A Weyl sequence through a 32-bit avalanche mix. Not for secrets. */
export function seededRandom(seed: number): Random {
  let state = mix(seed >>> 0);
  return () => {
    state = (state + 0x9e3779b9) >>> 0;
    return mix(state) / 2 ** 32;
  };
}

function mix(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
  return (bits ^ (bits >>> 15)) >>> 0;
}

export function randomBelow(random: Random, bound: number): number {
  return Math.floor(random() * bound);
}

/** `count` distinct integers below `bound`, in random order. */
export function sampleBelow(random: Random, bound: number, count: number): Uint32Array {
  const all = Uint32Array.from({ length: bound }, (_, i) => i);
  const taken = Math.min(count, bound);
  for (let i = 0; i < taken; i++) {
    const other = i + randomBelow(random, bound - i);
    [all[i], all[other]] = [all[other]!, all[i]!];
  }
  return all.slice(0, taken);
}
