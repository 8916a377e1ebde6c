import fc from "fast-check";
import { expect, it } from "vitest";
import { encodeKeys, KeyTable } from "../../src/vectors/segment/key-table.js";

const keys = fc.uniqueArray(fc.string({ unit: fc.constantFrom("a", "b", "é", "😀"), maxLength: 4 }), {
  maxLength: 80,
  size: "max",
});

it("finds the keys of another table together as it finds each alone", () => {
  fc.assert(
    fc.property(keys, keys, (own, wanted) => {
      const [table, other] = [new KeyTable(encodeKeys(own)), new KeyTable(encodeKeys(wanted))];
      const alone = Array.from(other.order, (row) => own.indexOf(wanted[row])).filter((row) => row >= 0);
      expect(table.findAll(other, other.order)).toEqual(alone);
    }),
    { seed: 1 },
  );
});
