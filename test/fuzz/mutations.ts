import fc from "fast-check";

/** SERAC_FUZZ_RUNS and SERAC_SEED make a longer or another run. */
export const RUNS = { seed: Number(process.env.SERAC_SEED ?? 1), numRuns: Number(process.env.SERAC_FUZZ_RUNS ?? 500) };

/** Lengths and counts that make a careless parser allocate, loop or overflow. */
const EXTREMES = [[0], [0, 0, 0, 0], [255, 255, 255, 255], [255, 255, 255, 127], [254, 255, 255, 255, 255, 255, 15]];

const edit = fc.record({
  place: fc.noBias(fc.nat()),
  kind: fc.constantFrom("flip", "cut", "overwrite", "insert", "remove"),
  bytes: fc.oneof(fc.constantFrom(...EXTREMES), fc.array(fc.nat(255), { minLength: 1, maxLength: 8 })),
});

/** Gives a copy of some bytes with a few faults in it. */
export const mutation = fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
  const mutate = (original: Uint8Array) => {
    const all = [...original];
    for (const { place, kind, bytes } of edits) {
      const at = place % Math.max(1, all.length);
      if (kind === "flip") all[at] ^= 1 << (bytes[0] % 8);
      else if (kind === "cut") all.length = at;
      else all.splice(at, kind === "insert" ? 0 : bytes.length, ...(kind === "remove" ? [] : bytes));
    }
    return Buffer.from(all);
  };
  return Object.assign(mutate, { toString: () => JSON.stringify(edits) });
});

export const anyText = fc.string({ unit: "binary", maxLength: 20 });
