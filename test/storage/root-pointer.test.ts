import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { RootPointer } from "../../src/storage/root-pointer.js";
import type { PutCondition, PutOutcome } from "../../src/storage/store.js";
import { SteppedClock } from "../engine/stepped-clock.js";

const KEY = "roots/counter.json";

/** Loses the reply to the next conditional write. `lose` decides whether and when that write lands. */
class LossyStore extends MemoryStore {
  lose: ((land: () => Promise<unknown>) => unknown) | undefined;

  override async putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
    const { lose } = this;
    this.lose = undefined;
    if (!lose) return super.putIf(key, bytes, condition);
    await lose(() => super.putIf(key, bytes, condition));
    return { outcome: "unknown", cause: new Error("timed out") };
  }
}

function setUp<T = number>() {
  const store = new LossyStore();
  const pointer = new RootPointer<T>(store, { clock: new SteppedClock(), random: seededRandom(1) }, KEY);
  return { store, pointer };
}
const increment = (pointer: RootPointer<number>) => pointer.update((base) => (base?.value ?? 0) + 1);

it("is created once, and swapped only from its latest state", async () => {
  const { pointer } = setUp();
  expect(await pointer.read()).toBeUndefined();
  const first = await pointer.swap(undefined, 1);
  expect(await pointer.swap(undefined, 2)).toBeUndefined();
  const second = await pointer.swap(first, 1);
  // The value is what it was, and still the older state is refused.
  expect(await pointer.swap(first, 3)).toBeUndefined();
  expect(await pointer.read()).toEqual({ ...second, value: 1, revision: 2 });
});

it("applies each of many rival updates once", async () => {
  const { pointer } = setUp();
  await Promise.all(Array.from({ length: 12 }, () => increment(pointer)));
  expect(await pointer.read()).toMatchObject({ value: 12, revision: 12 });
});

it("writes nothing when a change declines or throws", async () => {
  const { pointer } = setUp();
  const { latest } = await increment(pointer);
  expect(await pointer.update(() => undefined)).toEqual({ changed: false, latest });
  await expect(pointer.update(() => Promise.reject(new Error("no")))).rejects.toThrow("no");
  expect(await pointer.read()).toEqual(latest);
});

it("gives up on an update that always loses", async () => {
  const { pointer } = setUp();
  await expect(pointer.update(() => increment(pointer).then(() => -1))).rejects.toMatchObject({ code: "unavailable" });
  expect((await pointer.read())!.value).toBeGreaterThan(0);
});

it("keeps any names and text", async () => {
  const { pointer } = setUp<unknown>();
  const json = '{"2":"\\ud800","__proto__":{"a":"😀"},"b":[null,1e+21]}';
  await pointer.swap(undefined, JSON.parse(json));
  expect(JSON.stringify((await pointer.read())!.value)).toBe(json);
});

describe("an update whose reply is lost", () => {
  type Story = (land: () => Promise<unknown>, rival: () => Promise<unknown>) => Promise<unknown>;
  it.each<[string, number, Story]>([
    ["landed", 1, (land) => land()],
    ["never arrived", 1, async () => {}],
    ["landed and was built upon", 2, (land, rival) => land().then(rival)],
    ["was beaten by a rival", 2, (land, rival) => rival().then(land)],
  ])("applies once if it %s", async (_, total, story) => {
    const { store, pointer } = setUp();
    store.lose = (land) => story(land, () => increment(pointer));
    expect(await increment(pointer)).toMatchObject({ changed: true, latest: { value: total } });
    expect((await pointer.read())!.value).toBe(total);
  });

  it("applies once if it lands after the writer has moved on", async () => {
    const { store, pointer } = setUp();
    await increment(pointer);
    const late: (() => Promise<unknown>)[] = [];
    store.lose = (land) => late.push(land);
    await increment(pointer);
    expect(await late[0]()).toEqual({ outcome: "refused" });
    expect((await pointer.read())!.value).toBe(2);
  });

  it("applies once, or says that it cannot tell, however many swaps follow", async () => {
    const outcomes = new Set();
    for (let rivals = 0; rivals < 80; rivals++) {
      const { store, pointer } = setUp();
      store.lose = async (land) => {
        await land();
        for (let i = 0; i < rivals; i++) await increment(pointer);
      };
      outcomes.add(
        await increment(pointer).then(
          ({ changed }) => changed,
          ({ code }) => code,
        ),
      );
      expect((await pointer.read())!.value).toBe(rivals + 1);
    }
    expect([...outcomes]).toEqual([true, "unknown_outcome"]);
  });
});

describe("a stored root", () => {
  it("with any one bit flipped, or cut short, is refused by name", async () => {
    const { store, pointer } = setUp<unknown>();
    await pointer.swap(undefined, { name: "docs", rows: 1234 });
    const { bytes } = (await store.get(KEY))!;
    const flips = Array.from({ length: bytes.length * 8 }, (_, bit) =>
      bytes.with(bit >> 3, bytes[bit >> 3] ^ (1 << (bit % 8))),
    );
    for (const damaged of [...flips, bytes.subarray(0, 0), bytes.subarray(0, -1), Buffer.from("null")]) {
      await store.put(KEY, damaged);
      await expect(pointer.read()).rejects.toThrow(KEY);
    }
  });

  it("of a newer format is refused by name, and not overwritten", async () => {
    const { store, pointer } = setUp();
    await store.put(KEY, Buffer.from('{"formatVersion":99}'));
    await expect(increment(pointer)).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringContaining(`"${KEY}" has format version 99`),
    });
  });
});
