import { expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { creationTimeOf, idsIn, newId } from "../../src/base/ids.js";
import { seededRandom } from "../../src/base/random.js";

test("an id found in an object's name tells when it was made", () => {
  const id = newId({ clock: { ...systemClock, now: () => 1_800_000_000_123 }, random: seededRandom(1) });
  expect(idsIn(`snap-42-${id}.avro`).map(creationTimeOf)).toEqual([1_800_000_000_123]);
});
